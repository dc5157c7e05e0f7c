#include "mezzo/models/sequence_classifier.h"

#include <algorithm>
#include <format>
#include <set>
#include <utility>

#include "core/fail.h"
#include "models/checkpoint.h"
#include "models/family.h"
#include "models/modules.h"
#include "ops/cross_entropy.h"
#include "ops/dropout.h"

namespace mezzo {
namespace {

std::vector<std::string> choose_labels(const Config& config, const ClassifierOptions& options) {
  std::vector<std::string> known = config.labels();
  if (!options.labels.empty()) {
    if (options.num_labels != 0 && options.num_labels != std::ssize(options.labels)) {
      fail("num_labels is {}, but {} labels are named", options.num_labels, options.labels.size());
    }
    std::set<std::string_view> seen;
    for (const std::string& label : options.labels) {
      if (!seen.insert(label).second) fail("the label '{}' is named twice", label);
    }
    return std::ranges::is_permutation(known, options.labels) ? known : options.labels;
  }
  if (!known.empty() && (options.num_labels == 0 || options.num_labels == std::ssize(known)))
    return known;
  std::vector<std::string> labels;
  const int64_t count = options.num_labels != 0 ? options.num_labels : config.size("num_labels", 2);
  labels.reserve(std::max<int64_t>(count, 0));
  for (int64_t id = 0; id < count; ++id) labels.push_back(std::format("LABEL_{}", id));
  return labels;
}

constexpr std::string_view kProblemType = "single_label_classification";

}  // namespace

SequenceClassifier::SequenceClassifier(std::shared_ptr<Encoder> encoder,
                                       const ClassifierOptions& options)
    : encoder_(std::move(encoder)) {
  if (!encoder_) fail("SequenceClassifier needs an encoder");
  const Config config = config_of(*encoder_);
  labels_ = choose_labels(config, options);
  // With one class the loss is always 0, and nothing would be learnt.
  if (labels_.size() < 2) fail("a classifier needs at least 2 classes; got {}", labels_.size());
  const Family& family = family_of(config);
  dropout_ = family.head_dropout(config);
  register_module(std::string(family.prefix), encoder_);
  const int64_t width = encoder_->width();
  if (family.two_layer_classifier) {
    hidden_ = add(*this, "classifier.linear_hidden", Linear(width, width));
  }
  classifier_ = add(*this, hidden_ ? "classifier.linear_out" : "classifier",
                    Linear(width, std::ssize(labels_)));
  initialize(container(*this, "classifier"), config);
}

std::shared_ptr<SequenceClassifier> SequenceClassifier::from_pretrained(
    const std::string& name_or_path, const ClassifierOptions& options) {
  Checkpoint checkpoint(name_or_path);
  const Config& config = checkpoint.config();
  if (options.require_head && config.text("problem_type", kProblemType) != kProblemType) {
    config.reject("problem_type", "this model's head must be one for single_label_classification");
  }
  auto model =
      std::make_shared<SequenceClassifier>(checkpoint.build_encoder({.decoder = false}), options);
  checkpoint.load_into(*model, options.require_head
                                   ? std::vector<std::string>{}
                                   : std::vector<std::string>{"pooler", "classifier"});
  return model;
}

void SequenceClassifier::save_pretrained(const std::filesystem::path& folder) const {
  Config config = config_of(*encoder_);
  config.set_labels(labels_);
  config.set("problem_type", kProblemType);
  const Family& family = family_of(config);
  save_checkpoint(*this, std::move(config), family.classifier_suffix, folder);
}

at::Tensor SequenceClassifier::forward(const Batch& batch) {
  const at::Tensor pooled = encoder_->pooled(batch);
  return classifier_(
      ops::dropout(hidden_ ? hidden_(pooled).tanh() : pooled, is_training() ? dropout_ : 0));
}

Loss SequenceClassifier::loss(const Batch& batch) {
  return ops::cross_entropy(forward(batch), batch.labels);
}

}  // namespace mezzo
