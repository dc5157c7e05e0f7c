#include "mezzo/models/masked_language_model.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/silu.h>

#include <string_view>
#include <system_error>
#include <utility>

#include "core/describe.h"
#include "core/fail.h"
#include "mezzo/nn/layer_norm.h"
#include "models/checkpoint.h"
#include "models/family.h"
#include "models/modules.h"
#include "ops/cross_entropy.h"

namespace mezzo {
namespace {

// BERT and MobileBERT have two names for the output bias. Where they differ, Transformers computes
// with the second.
constexpr std::string_view kOutputBias = "cls.predictions.bias";
constexpr std::string_view kDecoderBias = "cls.predictions.decoder.bias";

// "cls" or "lm_head".
std::string word_head_name(const Family& family) {
  const std::string_view output = family.embeddings.output;
  return std::string(output.substr(0, output.find('.')));
}

void require_masked_family(const Config& config) {
  if (family_of(config).model_type.ends_with("t5")) {
    config.reject("model_type",
                  "T5 has no mask token, so it cannot be a masked language model. Use BERT, "
                  "MobileBERT or Funnel");
  }
}

bool ties_embeddings(const Config& config) {
  return config.flag("tie_word_embeddings", true);
}

bool ties_embeddings(const Encoder* encoder) {
  if (encoder == nullptr) fail("MaskedLanguageModel needs an encoder");
  return ties_embeddings(config_of(*encoder));
}

// Registers `value` under a dotted path.
at::Tensor add_parameter_at(torch::nn::Module& root, std::string_view path, at::Tensor value) {
  const size_t dot = path.rfind('.');
  return container(root, path.substr(0, dot))
      .register_parameter(std::string(path.substr(dot + 1)), std::move(value));
}

}  // namespace

// Handles to what the model owns.
struct MaskedLanguageModel::Head {
  // Funnel has no transform.
  at::Tensor transform(const at::Tensor& states) {
    if (!dense) return states;
    const at::Tensor z = dense(states);
    if (activation == Activation::relu) return norm(z.relu());
    if (activation == Activation::silu) return norm(at::silu(z));
    return norm(at::gelu(z, activation == Activation::gelu ? "none" : "tanh"));
  }

  ops::Affine output() const {
    return {extra.defined() ? at::cat({words, extra.t()}, 1) : words, bias};
  }

  bool tied = true;
  Linear dense{nullptr};
  Activation activation = Activation::gelu;
  LayerNorm norm{nullptr};
  at::Tensor words;  // [vocabulary, embedding width]
  at::Tensor extra;  // [width - embedding width, vocabulary]: MobileBERT's embeddings are narrow.
  at::Tensor bias;   // [vocabulary]
};

MaskedLanguageModel::MaskedLanguageModel(const std::shared_ptr<Encoder>& encoder)
    : MaskedLanguageModel(encoder, ties_embeddings(encoder.get())) {}

MaskedLanguageModel::MaskedLanguageModel(std::shared_ptr<Encoder> encoder, bool tied)
    : encoder_(std::move(encoder)), head_(std::make_shared<Head>()) {
  const Config config = config_of(*encoder_);
  require_masked_family(config);
  const Family& family = family_of(config);
  register_module(std::string(family.prefix), encoder_);

  const at::Tensor table = encoder_->named_parameters()[std::string(family.embeddings.table)];
  const int64_t vocabulary = table.size(0);
  const int64_t width = encoder_->width();
  if (table.size(1) > width) {
    config.reject("embedding_size", "a masked language model needs it to be hidden_size or less");
  }
  Head& head = *head_;
  head.tied = tied;
  head.words =
      tied ? table : add_parameter_at(*this, family.embeddings.output, at::empty(table.sizes()));
  if (family.model_type == "funnel") {
    head.bias = add_parameter_at(*this, "lm_head.bias", at::empty({vocabulary}));
  } else {
    head.bias = add_parameter_at(*this, kOutputBias, at::empty({vocabulary}));
    head.dense = add(*this, "cls.predictions.transform.dense", Linear(width, width));
    head.activation = config.activation(
        "hidden_act", family.model_type == "mobilebert" ? Activation::relu : Activation::gelu);
    head.norm = add(*this, "cls.predictions.transform.LayerNorm",
                    LayerNorm(width, config.number("layer_norm_eps", 1e-12)));
  }
  if (table.size(1) < width) {
    head.extra = add_parameter_at(*this, "cls.predictions.dense.weight",
                                  at::empty({width - table.size(1), vocabulary}));
  }
  initialize(container(*this, word_head_name(family)), config);
}

std::shared_ptr<MaskedLanguageModel> MaskedLanguageModel::from_pretrained(
    const std::string& name_or_path, const MaskedLanguageModelOptions& options) {
  Checkpoint checkpoint(name_or_path);
  require_masked_family(checkpoint.config());
  std::shared_ptr<Encoder> encoder = checkpoint.build_encoder({.pooler = false});
  const bool tied = ties_embeddings(checkpoint.config()) && !checkpoint.has_own_output_layer();
  std::shared_ptr<MaskedLanguageModel> model(new MaskedLanguageModel(std::move(encoder), tied));
  checkpoint.rename(kDecoderBias, kOutputBias);
  checkpoint.load_into(*model, options.require_head
                                   ? std::vector<std::string>{}
                                   : std::vector{word_head_name(checkpoint.family())});
  return model;
}

std::shared_ptr<MaskedLanguageModel> MaskedLanguageModel::from_config(
    const std::string& name_or_path) {
  std::error_code ignored;
  const Config config = Config::read(std::filesystem::is_regular_file(name_or_path, ignored)
                                         ? std::filesystem::path(name_or_path)
                                         : io::ModelSource(name_or_path).require("config.json"));
  require_masked_family(config);
  const std::shared_ptr<Encoder> encoder = family_of(config).build(config, {.pooler = false});
  allocate(*encoder);
  initialize(*encoder, config);
  return std::make_shared<MaskedLanguageModel>(encoder);
}

void MaskedLanguageModel::save_pretrained(const std::filesystem::path& folder) const {
  torch::nn::Module stored;
  for (const auto& parameter : named_parameters()) {
    add_parameter_at(stored, parameter.key(), parameter->detach());
    // Without tied embeddings, Transformers does not tie the two biases either.
    if (!head_->tied && parameter.key() == kOutputBias) {
      add_parameter_at(stored, kDecoderBias, parameter->detach());
    }
  }
  Config config = config_of(*encoder_);
  config.set_flag("tie_word_embeddings", head_->tied);
  save_checkpoint(stored, std::move(config), "ForMaskedLM", folder);
}

at::Tensor MaskedLanguageModel::forward(const Batch& batch) {
  return logits(encoder_->forward(batch));
}

at::Tensor MaskedLanguageModel::logits(const at::Tensor& states) {
  return ops::linear(head_->transform(states), {head_->output()})[0];
}

Loss MaskedLanguageModel::loss(const Batch& batch) {
  const at::Tensor& labels = batch.labels;
  if (!labels.defined() || labels.scalar_type() != at::kLong || labels.dim() != 1 ||
      labels.size(0) != batch.packing.tokens()) {
    fail("labels must be an int64 tensor of shape [{}]; got {}", batch.packing.tokens(),
         describe(labels));
  }
  const at::Tensor rows = labels.ne(ops::kIgnoredLabel).nonzero().squeeze(1);
  const at::Tensor on_host = rows.cpu().contiguous();
  const at::Tensor states = encoder_->states_at(
      batch, {on_host.const_data_ptr<int64_t>(), static_cast<size_t>(on_host.numel())});
  if (rows.numel() == 0) return {states.sum(), 0};
  return ops::linear_cross_entropy(head_->transform(states), head_->output(),
                                   labels.index_select(0, rows));
}

}  // namespace mezzo
