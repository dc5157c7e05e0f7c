#include "mezzo/models/sequence_classifier.h"

#include <utility>

#include "base/fail.h"
#include "mezzo/core/modules.h"
#include "models/heads/classifiers/classifier_head.h"
#include "models/heads/classifiers/problem_loss.h"
#include "models/loading/families.h"
#include "models/loading/stored_model.h"

namespace mezzo {

SequenceClassifier::SequenceClassifier(std::shared_ptr<Encoder> encoder,
                                       const ClassifierOptions& options)
    : encoder_(std::move(encoder)), problem_type_(options.problem_type) {
  if (!encoder_) fail("SequenceClassifier needs an encoder");
  const Config config = config_of(*encoder_);
  labels_ = choose_classes(config, options);
  const Family& family = family_of(config);
  register_module(family.prefix, encoder_);
  skips_pooler_ = family.text_head.skips_pooler;
  head_ = std::make_shared<ClassLayers>(*this, config, family.text_head, encoder_->width(),
                                        purpose_for_texts(options, labels_));
}

std::shared_ptr<SequenceClassifier> SequenceClassifier::from_pretrained(
    const std::string& name_or_path, const ClassifierOptions& options) {
  StoredModel pretrained(name_or_path);
  if (options.require_head) {
    require_head(pretrained, HeadInput::texts);
    require_problem_type(pretrained.config(), options.problem_type);
    if (pretrained.has_module(kDocumentEncoder)) {
      fail("{} is a hierarchical model: it needs @hierarchical, or HierarchicalClassifier",
           name_or_path);
    }
  }
  const EncoderParts parts{.pooler = !pretrained.family().text_head.skips_pooler, .decoder = false};
  auto model = std::make_shared<SequenceClassifier>(pretrained.build_encoder(parts), options);
  if (options.require_head) {
    pretrained.load_into(*model);
  } else {
    std::vector<std::string> optional = model->head_->modules();
    optional.emplace_back("pooler");
    pretrained.load_into(*model, optional);
    model->head_->adapt(pretrained, *model, purpose_for_texts(options, model->labels()));
  }
  return model;
}

void SequenceClassifier::save_pretrained(const std::filesystem::path& folder) const {
  const Config config = classifier_config(*encoder_, labels_, problem_type_);
  const Family& family = family_of(config);
  save_model(*this, config, family.classifier_suffix, folder);
}

at::Tensor SequenceClassifier::forward(const Batch& batch) {
  return (*head_)(skips_pooler_ ? encoder_->first_states(batch) : encoder_->pooled(batch),
                  is_training());
}

Loss SequenceClassifier::loss(const Batch& batch) {
  return problem_loss(problem_type_, forward(batch), batch.labels);
}

}  // namespace mezzo
