// BERT (Devlin et al., 2019), with Transformers' parameter names.

#include "mezzo/models/bert.h"

#include <format>
#include <string>
#include <vector>

#include "mezzo/nn/attention.h"
#include "mezzo/nn/layer_norm.h"
#include "models/bert_config.h"
#include "models/family.h"
#include "models/layer_stack.h"
#include "models/modules.h"
#include "models/sequences.h"
#include "nn/embedding.h"
#include "nn/feed_forward.h"
#include "nn/uninitialized.h"
#include "ops/dropout.h"

namespace mezzo {
namespace {

class BertEmbeddings : public torch::nn::Module {
 public:
  explicit BertEmbeddings(const BertConfig& c)
      : dropout_(c.hidden_dropout_prob),
        words_(add(*this, "word_embeddings",
                   Embedding("input_ids", c.vocab_size, c.hidden_size, c.pad_token_id))),
        positions_(add(*this, "position_embeddings",
                       Embedding("position_ids", c.max_position_embeddings, c.hidden_size))),
        types_(add(*this, "token_type_embeddings",
                   Embedding("token_type_ids", c.type_vocab_size, c.hidden_size))),
        norm_(add(*this, "LayerNorm", LayerNorm(c.hidden_size, c.layer_norm_eps))) {}

  at::Tensor forward(const Batch& batch) {
    const at::Tensor words = words_(batch.input_ids);
    const at::Tensor types = types_(token_types_of(batch));
    const at::Tensor x =
        norm_->add_and_norm(words + types, positions_(positions_of(batch.packing)));
    return ops::dropout(x, is_training() ? dropout_ : 0);
  }

 private:
  double dropout_;
  Embedding words_;
  Embedding positions_;
  Embedding types_;
  LayerNorm norm_;
};

class BertLayer : public StackedLayer {
 public:
  explicit BertLayer(const BertConfig& c)
      : dropout_(c.hidden_dropout_prob),
        activation_(c.hidden_act),
        attention_(add(*this, "attention.self",
                       Attention(AttentionOptions{.width = c.hidden_size,
                                                  .heads = c.num_attention_heads,
                                                  .dropout = c.attention_probs_dropout_prob}))),
        mix_(add(*this, "attention.output.dense", Linear(c.hidden_size, c.hidden_size))),
        attention_norm_(
            add(*this, "attention.output.LayerNorm", LayerNorm(c.hidden_size, c.layer_norm_eps))),
        up_(add(*this, "intermediate.dense", Linear(c.hidden_size, c.intermediate_size))),
        down_(add(*this, "output.dense", Linear(c.intermediate_size, c.hidden_size))),
        output_norm_(add(*this, "output.LayerNorm", LayerNorm(c.hidden_size, c.layer_norm_eps))) {}

  at::Tensor forward(const at::Tensor& x, const Packing& packing, const OutputRows& rows) {
    const at::Tensor queries = rows(x);
    const at::Tensor h = attention_norm_->add_and_norm(
        mix_(attention_->attend(queries, rows.packing(), x, x, packing)), queries, dropout_);
    return output_norm_->add_and_norm(feed_forward(h, up_, activation_, down_), h, dropout_);
  }

 private:
  double dropout_;
  Activation activation_;
  Attention attention_;
  Linear mix_;
  LayerNorm attention_norm_;
  Linear up_;
  Linear down_;
  LayerNorm output_norm_;
};

class Bert final : public Encoder {
 public:
  Bert(const Config& config, EncoderParts parts)
      : config_(read_bert_config(config)),
        config_json_(config.dump()),
        embeddings_(add(*this, "embeddings", std::make_shared<BertEmbeddings>(config_))) {
    for (int64_t i = 0; i < config_.num_hidden_layers; ++i) {
      layers_.push_back(
          add(*this, std::format("encoder.layer.{}", i), std::make_shared<BertLayer>(config_)));
    }
    if (parts.pooler) {
      pooler_ = add(*this, "pooler.dense", Linear(config_.hidden_size, config_.hidden_size));
    }
  }

  at::Tensor forward(const Batch& batch) override {
    return encode(batch, OutputRows::all(batch.packing));
  }
  at::Tensor states_at(const Batch& batch, at::IntArrayRef rows) override {
    return encode(batch, OutputRows::at(batch.packing, rows));
  }
  at::Tensor pooled(const Batch& batch) override { return pool_with(pooler_, first_states(batch)); }

  int64_t width() const override { return config_.hidden_size; }
  int64_t vocab_size() const override { return config_.vocab_size; }
  int64_t max_length() const override { return config_.max_position_embeddings; }
  std::string config_json() const override { return config_json_; }

 private:
  at::Tensor encode(const Batch& batch, const OutputRows& wanted) {
    check_batch(batch, max_length());
    return run_layers(layers_, embeddings_->forward(batch), batch.packing, wanted);
  }

  BertConfig config_;
  std::string config_json_;
  std::shared_ptr<BertEmbeddings> embeddings_;
  std::vector<std::shared_ptr<BertLayer>> layers_;
  Linear pooler_{nullptr};
};

std::shared_ptr<Encoder> build_bert(const Config& config, EncoderParts parts) {
  const Uninitialized weights_follow;
  return std::make_shared<Bert>(config, parts);
}

void initialize_bert(std::string_view name, const at::Tensor& parameter, const Config& config) {
  if (parameter.dim() == 1) {
    initialize_vector(name, parameter);
  } else {
    parameter.normal_(0, config.number("initializer_range", 0.02));
  }
}

}  // namespace

Family bert_family() {
  return {.model_type = "bert",
          .prefix = "bert",
          .class_stem = "Bert",
          .embeddings = {.table = "embeddings.word_embeddings.weight",
                         .output = "cls.predictions.decoder.weight"},
          .build = build_bert,
          .initialize = initialize_bert,
          .head_dropout = [](const Config& config) {
            return config.fraction("classifier_dropout",
                                   config.fraction("hidden_dropout_prob", 0.1));
          }};
}

std::shared_ptr<Encoder> make_bert(const BertConfig& config) {
  const Config settings = to_config(config);
  std::shared_ptr<Encoder> bert = build_bert(settings, {});
  initialize(*bert, settings);
  return bert;
}

}  // namespace mezzo
