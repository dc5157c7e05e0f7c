#include "mezzo/models/token_classifier.h"

#include <ATen/ops/tensor.h>

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "mezzo/core/modules.h"
#include "mezzo/nn/cross_entropy.h"
#include "models/heads/classifiers/classifier_head.h"
#include "models/loading/families.h"
#include "models/loading/stored_model.h"

namespace mezzo {
namespace {

// The class of a word's later pieces, if `label` is that of its first.
int64_t continuation_of(int64_t label, const std::vector<std::string>& names) {
  if (label < 0 || label >= std::ssize(names) || !names[label].starts_with("B-")) return label;
  const auto inside = std::ranges::find(names, "I" + names[label].substr(1));
  return inside != names.end() ? inside - names.begin() : label;
}

HeadPurpose purpose_for_tokens(const ClassifierOptions& options,
                               const std::vector<std::string>& classes) {
  return {HeadInput::tokens, options.problem_type, classes, {}, options.new_head};
}

}  // namespace

TokenClassifier::TokenClassifier(std::shared_ptr<Encoder> encoder, const ClassifierOptions& options)
    : encoder_(std::move(encoder)) {
  if (!encoder_) fail("TokenClassifier needs an encoder");
  if (options.problem_type != ProblemType::single_label) {
    fail("TokenClassifier gives each token one class, so problem_type must be single_label");
  }
  const Config config = config_of(*encoder_);
  labels_ = choose_classes(config, options);
  const Family& family = family_of(config);
  register_module(family.prefix, encoder_);
  head_ = std::make_shared<ClassLayers>(*this, config, family.token_head, encoder_->width(),
                                        purpose_for_tokens(options, labels_));
}

std::shared_ptr<TokenClassifier> TokenClassifier::from_pretrained(
    const std::string& name_or_path, const ClassifierOptions& options) {
  StoredModel pretrained(name_or_path);
  if (options.require_head) require_head(pretrained, HeadInput::tokens);
  auto model =
      std::make_shared<TokenClassifier>(pretrained.build_encoder({.pooler = false}), options);
  if (options.require_head) {
    pretrained.load_into(*model);
  } else {
    pretrained.load_into(*model, model->head_->modules());
    model->head_->adapt(pretrained, *model, purpose_for_tokens(options, model->labels()));
  }
  return model;
}

void TokenClassifier::save_pretrained(const std::filesystem::path& folder) const {
  Config config = config_of(*encoder_);
  config.set_labels(labels_);
  save_model(*this, config, "ForTokenClassification", folder);
}

Batch TokenClassifier::pack(std::span<const WordWindow> windows, bool label_all_tokens) const {
  std::vector<Encoding> texts;
  std::vector<int64_t> labels;
  for (const WordWindow& window : windows) {
    const int64_t start = std::ssize(labels);
    const int64_t length = std::ssize(window.text.ids);
    texts.push_back(window.text);
    labels.resize(start + length, kIgnoredLabel);
    for (const auto& [position, pieces, label] : window.words) {
      if (position < 0 || pieces < 1 || pieces > length - position) {
        fail("a word of {} pieces at position {} does not fit its window of {} tokens", pieces,
             position, length);
      }
      const auto first = labels.begin() + start + position;
      if (label_all_tokens) std::fill_n(first, pieces, continuation_of(label, labels_));
      *first = label;
    }
  }
  return Batch::pack(texts, at::tensor(labels, at::kLong));
}

at::Tensor TokenClassifier::forward(const Batch& batch) {
  return (*head_)(encoder_->forward(batch), is_training());
}

Loss TokenClassifier::loss(const Batch& batch) {
  return cross_entropy(forward(batch), batch.labels);
}

}  // namespace mezzo
