// ModernBERT (Warner et al., 2024): a pre-norm encoder in which most layers attend within a window.
#include <cmath>
#include <numbers>

#include "mezzo/core/device.h"
#include "mezzo/nn/dropout.h"
#include "mezzo/nn/embedding.h"
#include "models/common/sequences.h"
#include "models/common/transforms.h"
#include "models/modernbert/layer.h"

namespace mezzo::modernbert {
namespace {

class ModernBertEncoder final : public Encoder {
 public:
  explicit ModernBertEncoder(const Config& config) : Encoder(config), c_(read_config(config)) {
    words_ = add_module(
        *this, "embeddings.tok_embeddings",
        Embedding(EmbeddingOptions{c_.vocab_size, c_.width, c_.pad_token_id, "input_ids"}));
    first_norm_ = add_module(*this, "embeddings.norm", LayerNorm(c_.norm));
    for (int64_t i = 0; i < std::ssize(c_.is_local); ++i) {
      layers_.push_back(
          add_module(*this, "layers." + std::to_string(i), std::make_shared<Layer>(c_, i)));
    }
    final_norm_ = add_module(*this, "final_norm", LayerNorm(c_.norm));
  }

  at::Tensor forward(const Batch& batch) override {
    check_batch(batch);
    Stream stream{
        dropout(first_norm_(words_(batch.input_ids)), is_training() ? c_.embedding_dropout : 0),
        {}};
    const at::Tensor positions = to_device(positions_of(batch.packing), stream.sum.device());
    const Rotary global(positions, c_.head_dim(), c_.global_rotary_base);
    const Rotary local(positions, c_.head_dim(), c_.local_rotary_base);
    for (const std::shared_ptr<Layer>& layer : layers_) {
      stream = run_layer(layer, stream, batch.packing, layer->is_local() ? local : global);
    }
    return final_norm_->add_and_norm(stream.update, stream.sum);
  }

  at::Tensor pooled(const Batch& batch) override {
    return c_.pools_mean ? mean_of_tokens(forward(batch), batch.packing) : first_states(batch);
  }

  int64_t width() const override { return c_.width; }
  int64_t vocab_size() const override { return c_.vocab_size; }
  int64_t max_length() const override { return c_.max_length; }

 private:
  ModernBertConfig c_;
  Embedding words_{nullptr};
  LayerNorm first_norm_{nullptr};
  std::vector<std::shared_ptr<Layer>> layers_;
  LayerNorm final_norm_{nullptr};
};

// Matrices are drawn from a truncated normal distribution, narrower for those that end a sublayer.
void initialize(std::string_view name, const at::Tensor& parameter, const Config& config) {
  if (parameter.dim() == 1) {
    initialize_normally(name, parameter, config);
    return;
  }
  double deviation = config.number("initializer_range", 0.02);
  if (name == "weight" || name == "classifier.weight") {
    deviation = 1 / std::sqrt(static_cast<double>(parameter.size(1)));
  } else if (!name.ends_with("Wi.weight") && !name.ends_with("Wqkv.weight") &&
             !name.ends_with("tok_embeddings.weight")) {
    deviation /= std::sqrt(2 * static_cast<double>(config.layers("num_hidden_layers", 22)));
  }
  const double cutoff = config.is_null("initializer_cutoff_factor")
                            ? 3
                            : config.number("initializer_cutoff_factor", 2);
  const double share = std::erf(cutoff / std::numbers::sqrt2);
  parameter.uniform_(-share, share)
      .erfinv_()
      .mul_(std::numbers::sqrt2)
      .clamp_(-cutoff, cutoff)
      .mul_(deviation);
}

// Every task has these layers, so a classifier goes on from the masked language model's.
Transform head(torch::nn::Module& model, const Config& config, int64_t width) {
  const auto sizes =
      torch::nn::LinearOptions(width, width).bias(config.flag("classifier_bias", false));
  const Linear dense = add_module(model, "head.dense", Linear(sizes));
  return dense_then_norm(dense, config.activation("classifier_activation", Activation::gelu),
                         add_module(model, "head.norm", LayerNorm(read_config(config).norm)));
}

Transform before_words(torch::nn::Module& model, const Config& config, int64_t width) {
  if (!config.flag("decoder_bias", true))
    config.reject("decoder_bias", "Mezzo needs it to predict words");
  return head(model, config, width);
}

double head_dropout(const Config& config) {
  return config.fraction("classifier_dropout", 0);
}

LayerSizes layer_sizes(const Config& config) {
  const ModernBertConfig c = read_config(config);
  return {c.heads, c.head_dim(), c.inner, c.activation, c.norm.eps, c.mlp_dropout};
}

const Family* const kFamily = register_family(
    {.model_type = "modernbert",
     .encoder = [](const Config& c,
                   EncoderParts /*parts*/) { return std::make_shared<ModernBertEncoder>(c); },
     .embeddings = {.table = "embeddings.tok_embeddings.weight", .output = "decoder.weight"},
     .initialize = initialize,
     .prefix = "model",
     .class_stem = "ModernBert",
     .text_head = {head, head_dropout},
     .token_head = {head, head_dropout},
     .word_head = WordHead{.transform = before_words, .bias = "decoder.bias"},
     .answer_head = ClassHead{head, head_dropout},
     .layer_sizes = layer_sizes,
     .lora_targets = {"Wqkv"}});

}  // namespace
}  // namespace mezzo::modernbert
