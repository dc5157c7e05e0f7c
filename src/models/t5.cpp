// T5's encoder alone: Transformers' T5EncoderModel and MT5EncoderModel.

#include <cmath>
#include <string>

#include "models/family.h"
#include "models/modules.h"
#include "models/sequences.h"
#include "models/t5_stack.h"
#include "nn/uninitialized.h"

namespace mezzo {
namespace {

class T5Encoder final : public FamilyEncoder {
 public:
  explicit T5Encoder(const Config& config)
      : FamilyEncoder(config),
        config_(read_t5_config(config)),
        words_(add(
            *this, "shared",
            Embedding(EmbeddingOptions{
                .entries = config_.vocab_size, .width = config_.d_model, .name = "input_ids"}))),
        stack_(add(*this, "encoder", std::make_shared<T5Stack>(config_, T5Stack::Side::encoder))) {}

  at::Tensor forward(const Batch& batch) override {
    check_batch(batch, max_length());
    return stack_->encode(words_(batch.input_ids), batch.packing);
  }

  at::Tensor pooled(const Batch& batch) override {
    return mean_of_tokens(forward(batch), batch.packing);
  }

  int64_t width() const override { return config_.d_model; }
  int64_t vocab_size() const override { return config_.vocab_size; }
  int64_t max_length() const override { return kUnlimitedLength; }

 private:
  T5Config config_;
  Embedding words_;
  std::shared_ptr<T5Stack> stack_;
};

// A matrix's variance is one over its fan-in. That of the queries also stands in for the scale that
// T5's attention lacks.
void initialize_t5(std::string_view name, const at::Tensor& parameter, const Config& config) {
  const double factor = config.number("initializer_factor", 1);
  if (parameter.dim() == 1) {
    initialize_vector(name, parameter);
    parameter.mul_(factor);
    return;
  }
  const T5Config c = read_t5_config(config);
  int64_t fan_in = parameter.size(1);
  if (name.ends_with("shared.weight")) fan_in = 1;
  if (name.ends_with(".q.weight")) fan_in *= c.d_kv;
  if (name.ends_with("relative_attention_bias.weight")) fan_in = c.d_model;
  parameter.normal_(0, factor / std::sqrt(static_cast<double>(fan_in)));
}

}  // namespace

Family t5_family() {
  return {.model_type = "t5",
          .prefix = "transformer",
          .class_stem = "T5",
          .encoder_suffix = "EncoderModel",
          // Transformers' T5ForSequenceClassification is another model: it runs the decoder too.
          .classifier_suffix = "EncoderModel",
          .embeddings = {.table = "shared.weight",
                         .copies = {"encoder.embed_tokens.weight", "decoder.embed_tokens.weight"},
                         .output = "lm_head.weight"},
          .build = [](const Config& config, EncoderParts /*parts*/) -> std::shared_ptr<Encoder> {
            const Uninitialized weights_follow;
            return std::make_shared<T5Encoder>(config);
          },
          .initialize = initialize_t5,
          .head_dropout =
              [](const Config& config) { return config.fraction("classifier_dropout", 0); }};
}

Family mt5_family() {
  Family family = t5_family();
  family.model_type = "mt5";
  family.class_stem = "MT5";
  return family;
}

}  // namespace mezzo
