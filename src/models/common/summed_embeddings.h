#pragma once

#include "mezzo/core/modules.h"
#include "mezzo/nn/dropout.h"
#include "mezzo/nn/embedding.h"
#include "mezzo/nn/layer_norm.h"
#include "models/common/sequences.h"
#include "models/common/standard_config.h"

namespace mezzo {

// The normalized sum of a token's word, position and, if the model has any, type.
class SummedEmbeddings : public torch::nn::Module {
 public:
  explicit SummedEmbeddings(const StandardConfig& c)
      : dropout_(c.hidden_dropout_prob),
        padding_(c.positions_follow_padding ? c.pad_token_id : -1) {
    const auto table = [&](const char* path, int64_t entries, int64_t padding, const char* ids) {
      return add_module(*this, path,
                        Embedding(EmbeddingOptions{entries, c.embedding_width(), padding, ids}));
    };
    words_ = table("word_embeddings", c.vocab_size, c.pad_token_id, "input_ids");
    positions_ = table("position_embeddings", c.max_position_embeddings, padding_, "position_ids");
    if (c.type_vocab_size > 0) {
      types_ = table("token_type_embeddings", c.type_vocab_size, -1, "token_type_ids");
    }
    norm_ = add_module(*this, "LayerNorm", LayerNorm(c.embedding_width(), c.layer_norm_eps));
  }

  at::Tensor forward(const Batch& batch) {
    at::Tensor words = words_(batch.input_ids);
    if (types_) words = words + types_(token_types_of(batch));
    const at::Tensor places =
        padding_ < 0 ? positions_of(batch.packing) : positions_after_padding(batch, padding_);
    const at::Tensor x = norm_->add_and_norm(words, positions_(places));
    return dropout(x, is_training() ? dropout_ : 0);
  }

 private:
  double dropout_;
  int64_t padding_;  // The id that positions count on from, or -1.
  Embedding words_{nullptr};
  Embedding positions_{nullptr};
  Embedding types_{nullptr};
  LayerNorm norm_{nullptr};
};

}  // namespace mezzo
