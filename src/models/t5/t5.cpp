// The families of T5 and mT5, and their encoder alone: Transformers' T5EncoderModel.

#include <cmath>
#include <string>

#include "mezzo/core/modules.h"
#include "mezzo/models/family.h"
#include "models/common/sequences.h"
#include "models/t5/seq2seq.h"
#include "models/t5/stack.h"

namespace mezzo::t5 {
namespace {

class T5Encoder final : public Encoder {
 public:
  explicit T5Encoder(const Config& config)
      : Encoder(config),
        config_(read_config(config)),
        words_(add_module(
            *this, "shared",
            Embedding(EmbeddingOptions{
                .entries = config_.vocab_size, .width = config_.d_model, .name = "input_ids"}))),
        stack_(add_module(*this, "encoder",
                          std::make_shared<T5Stack>(config_, T5Stack::Side::encoder))) {}

  at::Tensor forward(const Batch& batch) override {
    check_batch(batch);
    return stack_->encode(words_(batch.input_ids), batch.packing);
  }

  at::Tensor pooled(const Batch& batch) override {
    return mean_of_tokens(forward(batch), batch.packing);
  }

  int64_t width() const override { return config_.d_model; }
  int64_t vocab_size() const override { return config_.vocab_size; }

 private:
  T5Config config_;
  Embedding words_;
  std::shared_ptr<T5Stack> stack_;
};

// A matrix's variance is one over its fan-in. That of the queries also stands in for the scale that
// T5's attention lacks.
void initialize(std::string_view name, const at::Tensor& parameter, const Config& config) {
  const double factor = config.number("initializer_factor", 1);
  if (parameter.dim() == 1) {
    initialize_normally(name, parameter, config);
    parameter.mul_(factor);
    return;
  }
  const T5Config c = read_config(config);
  int64_t fan_in = parameter.size(1);
  if (name.ends_with("shared.weight")) fan_in = 1;
  if (name.ends_with(".q.weight")) fan_in *= c.d_kv;
  if (name.ends_with("relative_attention_bias.weight")) fan_in = c.d_model;
  parameter.normal_(0, factor / std::sqrt(static_cast<double>(fan_in)));
}

LayerSizes layer_sizes(const Config& config) {
  const T5Config c = read_config(config);
  return {c.num_heads, c.d_kv, c.d_ff, c.activation, c.layer_norm_epsilon, c.dropout_rate};
}

Family family(const char* model_type, const char* class_stem) {
  const ClassHead head{
      .dropout = [](const Config& c) { return c.fraction("classifier_dropout", 0); }};
  return {.model_type = model_type,
          .encoder = [](const Config& c, EncoderParts) { return std::make_shared<T5Encoder>(c); },
          .embeddings = {.table = "shared.weight",
                         .copies = {"encoder.embed_tokens.weight", "decoder.embed_tokens.weight"}},
          .initialize = initialize,
          .prefix = "transformer",
          .class_stem = class_stem,
          .encoder_suffix = "EncoderModel",
          // Transformers' T5ForSequenceClassification is another model: it runs the decoder too.
          .classifier_suffix = "EncoderModel",
          .text_head = head,
          .token_head = head,
          .word_head = std::nullopt,    // It has no mask token.
          .answer_head = std::nullopt,  // Transformers' runs the decoder too.
          .layer_sizes = layer_sizes,
          .seq2seq = build_seq2seq,
          // The first checkpoints have a bias in their cross-attention.
          .unused_tensors = {".EncDecAttention.relative_attention_bias.weight"},
          .lora_targets = {"q", "v"}};
}

const Family* const kT5 = register_family(family("t5", "T5"));
const Family* const kMt5 = register_family(family("mt5", "MT5"));

}  // namespace
}  // namespace mezzo::t5
