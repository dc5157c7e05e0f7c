#include "mezzo/models/sequence_classifier.h"

#include <utility>

#include "core/fail.h"
#include "mezzo/nn/dropout.h"
#include "models/checkpoint.h"
#include "models/family.h"
#include "models/heads/classifier_head.h"
#include "models/heads/problem_loss.h"
#include "models/modules.h"

namespace mezzo {

SequenceClassifier::SequenceClassifier(std::shared_ptr<Encoder> encoder,
                                       const ClassifierOptions& options)
    : encoder_(std::move(encoder)), problem_type_(options.problem_type) {
  if (!encoder_) fail("SequenceClassifier needs an encoder");
  const Config config = config_of(*encoder_);
  labels_ = choose_classes(config, options);
  const Family& family = family_of(config);
  dropout_ = family.head_dropout(config);
  register_module(std::string(family.prefix), encoder_);
  const int64_t width = encoder_->width();
  if (family.two_layer_classifier) {
    hidden_ = add(*this, "classifier.linear_hidden", Linear(width, width));
  }
  classifier_ = add(*this, hidden_ ? "classifier.linear_out" : "classifier",
                    Linear(width, std::ssize(labels_)));
  start_fresh(container(*this, "classifier"), config, purpose_for_texts(options, labels_));
}

std::shared_ptr<SequenceClassifier> SequenceClassifier::from_pretrained(
    const std::string& name_or_path, const ClassifierOptions& options) {
  Checkpoint checkpoint(name_or_path);
  if (options.require_head) {
    require_head(checkpoint, HeadInput::texts);
    require_problem_type(checkpoint.config(), options.problem_type);
    if (checkpoint.has_module(kDocumentEncoder)) {
      fail("{} is a hierarchical model: it needs --hierarchical, or HierarchicalClassifier",
           name_or_path);
    }
  }
  auto model =
      std::make_shared<SequenceClassifier>(checkpoint.build_encoder({.decoder = false}), options);
  if (options.require_head) {
    checkpoint.load_into(*model);
  } else {
    checkpoint.load_into(*model, {"pooler", "classifier"});
    adapt_head(checkpoint, *model, "classifier", purpose_for_texts(options, model->labels()));
  }
  return model;
}

void SequenceClassifier::save_pretrained(const std::filesystem::path& folder) const {
  Config config = classifier_config(*encoder_, labels_, problem_type_);
  const Family& family = family_of(config);
  save_checkpoint(*this, std::move(config), family.classifier_suffix, folder);
}

at::Tensor SequenceClassifier::forward(const Batch& batch) {
  const at::Tensor pooled = encoder_->pooled(batch);
  return classifier_(
      dropout(hidden_ ? hidden_(pooled).tanh() : pooled, is_training() ? dropout_ : 0));
}

Loss SequenceClassifier::loss(const Batch& batch) {
  return problem_loss(problem_type_, forward(batch), batch.labels);
}

}  // namespace mezzo
