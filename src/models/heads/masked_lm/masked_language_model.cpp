#include "mezzo/models/masked_language_model.h"

#include <ATen/ops/cat.h>

#include <string_view>
#include <system_error>
#include <utility>

#include "base/describe.h"
#include "base/fail.h"
#include "mezzo/core/modules.h"
#include "mezzo/nn/cross_entropy.h"
#include "mezzo/nn/linear.h"
#include "models/heads/head_modules.h"
#include "models/loading/families.h"
#include "models/loading/stored_model.h"

namespace mezzo {
namespace {

const WordHead& word_head_of(const Config& config) {
  const std::optional<WordHead>& head = family_of(config).word_head;
  if (head) return *head;
  config.reject(
      "model_type",
      "that family has no mask token, so it cannot be a masked language model. These can: " +
          model_types([](const Family& other) { return other.word_head.has_value(); }));
}

bool ties_embeddings(const Config& config) {
  return config.flag("tie_word_embeddings", true);
}

bool ties_embeddings(const Encoder* encoder) {
  if (encoder == nullptr) fail("MaskedLanguageModel needs an encoder");
  return ties_embeddings(config_of(*encoder));
}

}  // namespace

// Handles to what the model owns.
struct MaskedLanguageModel::Head {
  at::Tensor transformed(const at::Tensor& states, bool training) const {
    return transform ? transform(states, training) : states;
  }

  at::Tensor weight() const { return further.defined() ? at::cat({words, further.t()}, 1) : words; }

  bool tied = true;
  Transform transform;
  at::Tensor words;    // [vocabulary, embedding width]
  at::Tensor further;  // [width - embedding width, vocabulary], or undefined.
  at::Tensor bias;     // [vocabulary]
};

MaskedLanguageModel::MaskedLanguageModel(const std::shared_ptr<Encoder>& encoder)
    : MaskedLanguageModel(encoder, ties_embeddings(encoder.get())) {}

MaskedLanguageModel::MaskedLanguageModel(std::shared_ptr<Encoder> encoder, bool tied)
    : encoder_(std::move(encoder)), head_(std::make_shared<Head>()) {
  const Config config = config_of(*encoder_);
  const WordHead& form = word_head_of(config);
  const Family& family = family_of(config);
  register_module(family.prefix, encoder_);

  const at::Tensor table = encoder_->named_parameters()[family.embeddings.table];
  const int64_t vocabulary = table.size(0);
  const int64_t width = encoder_->width();
  const int64_t further = form.further_columns.empty() ? 0 : width - table.size(1);
  if (further < 0) {
    config.reject("embedding_size", "a masked language model needs it to be hidden_size or less");
  }
  Head& head = *head_;
  head.tied = tied;
  head.words =
      tied ? table : add_parameter(*this, family.embeddings.output, at::empty(table.sizes()));
  if (!form.bias.empty()) head.bias = add_parameter(*this, form.bias, at::empty({vocabulary}));
  if (form.transform) head.transform = form.transform(*this, config, width);
  if (further > 0) {
    head.further = add_parameter(*this, form.further_columns, at::empty({further, vocabulary}));
  }
  initialize_modules(*this, head_modules(*this, family), config);
}

std::shared_ptr<MaskedLanguageModel> MaskedLanguageModel::from_pretrained(
    const std::string& name_or_path, const MaskedLanguageModelOptions& options) {
  StoredModel pretrained(name_or_path);
  const WordHead& form = word_head_of(pretrained.config());
  std::shared_ptr<Encoder> encoder = pretrained.build_encoder({.pooler = false});
  const bool tied = ties_embeddings(pretrained.config()) && !pretrained.has_own_output_layer();
  std::shared_ptr<MaskedLanguageModel> model(new MaskedLanguageModel(std::move(encoder), tied));
  pretrained.rename(form.bias_copy, form.bias);
  pretrained.load_into(*model, options.require_head ? std::vector<std::string>{}
                                                    : head_modules(*model, pretrained.family()));
  return model;
}

std::shared_ptr<MaskedLanguageModel> MaskedLanguageModel::from_config(
    const std::string& name_or_path) {
  std::error_code ignored;
  const Config config = Config::read(std::filesystem::is_regular_file(name_or_path, ignored)
                                         ? std::filesystem::path(name_or_path)
                                         : io::ModelSource(name_or_path).require("config.json"));
  word_head_of(config);
  return std::make_shared<MaskedLanguageModel>(fresh_encoder(config, {.pooler = false}));
}

void MaskedLanguageModel::save_pretrained(const std::filesystem::path& folder) const {
  Config config = config_of(*encoder_);
  const WordHead& form = word_head_of(config);
  NamedTensors copies;
  // Without tied embeddings, Transformers does not tie the two biases either. peft ties nothing.
  const bool is_adapter = lora_of(*this) != nullptr;
  if (is_adapter) copies[family_of(config).embeddings.output] = head_->words.detach();
  if ((!head_->tied || is_adapter) && head_->bias.defined() && !form.bias_copy.empty()) {
    copies[form.bias_copy] = head_->bias.detach().to(at::kFloat);
  }
  config.set_flag("tie_word_embeddings", head_->tied);
  save_model(*this, config, "ForMaskedLM", folder, copies);
}

at::Tensor MaskedLanguageModel::forward(const Batch& batch) {
  return logits(encoder_->forward(batch));
}

at::Tensor MaskedLanguageModel::logits(const at::Tensor& states) {
  return mezzo::linear(head_->transformed(states, is_training()), head_->weight(), head_->bias);
}

Loss MaskedLanguageModel::loss(const Batch& batch) {
  const at::Tensor& labels = batch.labels;
  if (!labels.defined() || labels.scalar_type() != at::kLong || labels.dim() != 1 ||
      labels.size(0) != batch.packing.tokens()) {
    fail("labels must be an int64 tensor of shape [{}]; got {}", batch.packing.tokens(),
         describe(labels));
  }
  const at::Tensor rows = labels.ne(kIgnoredLabel).nonzero().squeeze(1);
  const at::Tensor on_host = rows.cpu().contiguous();
  const at::Tensor states = encoder_->states_at(
      batch, {on_host.const_data_ptr<int64_t>(), static_cast<size_t>(on_host.numel())});
  if (rows.numel() == 0) return {states.sum(), 0};
  return linear_cross_entropy(head_->transformed(states, is_training()), head_->weight(),
                              head_->bias, labels.index_select(0, rows));
}

}  // namespace mezzo
