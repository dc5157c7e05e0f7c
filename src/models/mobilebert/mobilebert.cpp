// MobileBERT (Sun et al., 2020), with Transformers' parameter names.

#include <ATen/ops/cat.h>

#include <format>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "mezzo/core/modules.h"
#include "mezzo/models/family.h"
#include "mezzo/nn/attention.h"
#include "mezzo/nn/dropout.h"
#include "mezzo/nn/embedding.h"
#include "mezzo/nn/feed_forward.h"
#include "mezzo/nn/layer_norm.h"
#include "models/common/layered_encoder.h"
#include "models/common/run_layers.h"
#include "models/common/sequences.h"
#include "models/common/transforms.h"
#include "models/mobilebert/config.h"

namespace mezzo::mobilebert {
namespace {

// Transformers gives two of the norms PyTorch's default rather than the config's.
constexpr double kDefaultNormEps = 1e-5;

LayerNorm make_norm(bool normalizes, int64_t width, double eps) {
  return std::make_shared<LayerNormImpl>(
      LayerNormOptions{.width = width, .eps = eps, .normalizes = normalizes});
}

// The pair that this model is built of: `dense`, then `LayerNorm`.
struct DenseAndNorm {
  DenseAndNorm(torch::nn::Module& parent, const std::string& path, int64_t in, int64_t out,
               bool normalizes, double eps)
      : dense(add_module(parent, path + ".dense", Linear(in, out))),
        norm(add_module(parent, path + ".LayerNorm", make_norm(normalizes, out, eps))) {}

  at::Tensor operator()(const at::Tensor& x, const at::Tensor& residual = {}, double dropout = 0) {
    return norm->add_and_norm(dense(x), residual, dropout);
  }

  Linear dense;
  LayerNorm norm;
};

class MobileBertEmbeddings : public torch::nn::Module {
 public:
  explicit MobileBertEmbeddings(const MobileBertConfig& c)
      : trigrams_(c.trigram_input),
        transforms_(c.trigram_input || c.embedding_size != c.hidden_size),
        dropout_(c.hidden_dropout_prob),
        words_(add_module(*this, "word_embeddings",
                          Embedding(EmbeddingOptions{c.vocab_size, c.embedding_size, c.pad_token_id,
                                                     "input_ids"}))),
        positions_(add_module(*this, "position_embeddings",
                              Embedding(EmbeddingOptions{.entries = c.max_position_embeddings,
                                                         .width = c.hidden_size,
                                                         .name = "position_ids"}))),
        types_(add_module(
            *this, "token_type_embeddings",
            Embedding(EmbeddingOptions{
                .entries = c.type_vocab_size, .width = c.hidden_size, .name = "token_type_ids"}))),
        transform_(add_module(*this, "embedding_transformation",
                              Linear((trigrams_ ? 3 : 1) * c.embedding_size, c.hidden_size))),
        norm_(add_module(*this, "LayerNorm",
                         make_norm(c.normalizes, c.hidden_size, kDefaultNormEps))) {}

  at::Tensor forward(const Batch& batch) {
    const Packing& packing = batch.packing;
    at::Tensor words = words_(batch.input_ids);
    if (trigrams_) {
      words = at::cat({neighbours(words, packing, 1), words, neighbours(words, packing, -1)}, 1);
    }
    if (transforms_) words = transform_(words);
    const at::Tensor x = norm_->add_and_norm(words + positions_(positions_of(packing)),
                                             types_(token_types_of(batch)));
    return dropout(x, is_training() ? dropout_ : 0);
  }

 private:
  bool trigrams_;
  bool transforms_;
  double dropout_;
  Embedding words_;
  Embedding positions_;
  Embedding types_;
  Linear transform_;
  LayerNorm norm_;
};

// Narrows the trunk, runs attention and a stack of feed-forward networks, and widens it again.
class MobileBertLayer : public StackedLayer {
 public:
  explicit MobileBertLayer(const MobileBertConfig& c)
      : narrow_attention_(c.use_bottleneck && c.use_bottleneck_attention),
        activation_(c.hidden_act),
        dropout_(c.hidden_dropout_prob),
        attention_(add_module(*this, "attention.self",
                              Attention(AttentionOptions{
                                  .width = c.inner_size,
                                  .heads = c.num_attention_heads,
                                  .value_width = narrow_attention_ ? c.inner_size : c.hidden_size,
                                  .dropout = c.attention_probs_dropout_prob}))),
        mix_(*this, "attention.output", c.inner_size, c.inner_size, c.normalizes,
             c.layer_norm_eps) {
    for (int64_t i = 0; i < c.num_feedforward_networks; ++i) {
      const bool is_last = i == c.num_feedforward_networks - 1;
      const std::string path = is_last ? "" : std::format("ffn.{}.", i);
      ups_.push_back(add_module(*this, path + "intermediate.dense",
                                Linear(c.inner_size, c.intermediate_size)));
      downs_.emplace_back(*this, path + "output", c.intermediate_size, c.inner_size, c.normalizes,
                          is_last ? kDefaultNormEps : c.layer_norm_eps);
    }
    if (!c.use_bottleneck) return;
    widen_.emplace(*this, "output.bottleneck", c.inner_size, c.hidden_size, c.normalizes,
                   c.layer_norm_eps);
    narrow_.emplace(*this, "bottleneck.input", c.hidden_size, c.inner_size, c.normalizes,
                    c.layer_norm_eps);
    if (c.key_query_shared_bottleneck) {
      narrow_for_scores_.emplace(*this, "bottleneck.attention", c.hidden_size, c.inner_size,
                                 c.normalizes, c.layer_norm_eps);
    }
  }

  at::Tensor forward(const at::Tensor& x, const Packing& packing, const OutputRows& rows) {
    const auto [narrowed, keys] = narrow(x);
    const at::Tensor values = narrow_attention_ ? narrowed : x;
    const at::Tensor context =
        attention_->attend(rows(keys), rows.packing(), keys, values, packing);

    // With a bottleneck, only the way back to the trunk has dropout.
    const double inner_dropout = widen_ ? 0 : dropout_;
    at::Tensor h = mix_(context, rows(narrowed), inner_dropout);
    for (size_t i = 0; i < ups_.size(); ++i) {
      h = downs_[i].norm->add_and_norm(feed_forward(h, ups_[i], activation_, downs_[i].dense), h,
                                       i + 1 == ups_.size() ? inner_dropout : 0);
    }
    return widen_ ? (*widen_)(h, rows(x), dropout_) : h;
  }

 private:
  // The trunk after its bottleneck, and what queries and keys are projected from.
  std::pair<at::Tensor, at::Tensor> narrow(const at::Tensor& x) {
    if (!narrow_) return {x, x};
    if (narrow_for_scores_ && !narrow_attention_) {
      const auto both = forward_together(x, {narrow_->dense, narrow_for_scores_->dense});
      return {narrow_->norm(both[0]), narrow_for_scores_->norm(both[1])};
    }
    const at::Tensor narrowed = (*narrow_)(x);
    return {narrowed, narrow_attention_ ? narrowed : x};
  }

  bool narrow_attention_;
  Activation activation_;
  double dropout_;
  Attention attention_;
  DenseAndNorm mix_;
  std::vector<Linear> ups_;
  std::vector<DenseAndNorm> downs_;
  std::optional<DenseAndNorm> widen_;
  std::optional<DenseAndNorm> narrow_;
  std::optional<DenseAndNorm> narrow_for_scores_;
};

std::shared_ptr<Encoder> build(const Config& config, EncoderParts parts) {
  const MobileBertConfig c = read_config(config);
  return std::make_shared<LayeredEncoder<MobileBertEmbeddings, MobileBertLayer>>(
      config, c, c, c.classifier_activation ? pooler_for(parts) : Pooler::absent);
}

WordHead word_head() {
  WordHead head = predictions_head(Activation::relu);
  head.further_columns = "cls.predictions.dense.weight";
  return head;
}

const Family* const kFamily = register_family(
    {.model_type = "mobilebert",
     .encoder = build,
     .embeddings = {.table = "embeddings.word_embeddings.weight",
                    .output = "cls.predictions.decoder.weight"},
     .class_stem = "MobileBert",
     .text_head = linear_head(0),
     .token_head = linear_head(0),
     .word_head = word_head(),
     .layer_sizes = [](const Config& c) { return layer_sizes_of(read_config(c)); }});

}  // namespace
}  // namespace mezzo::mobilebert
