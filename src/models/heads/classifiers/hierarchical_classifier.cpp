#include "mezzo/models/hierarchical_classifier.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "mezzo/core/modules.h"
#include "models/heads/classifiers/classifier_head.h"
#include "models/heads/classifiers/document_encoder.h"
#include "models/heads/classifiers/problem_loss.h"
#include "models/loading/families.h"
#include "models/loading/stored_model.h"

namespace mezzo {
namespace {

// Not "classifier", which a model for whole texts would take for its own.
constexpr const char* kDocumentClassifier = "document_classifier";
constexpr int64_t kDefaultSegments = 64;

int64_t segments_or(const HierarchicalOptions& options, int64_t fallback) {
  constexpr int64_t kMost = int64_t{1} << 16U;
  if (options.max_segments < 0 || options.max_segments > kMost) {
    fail("max_segments must be from 1 to {}; got {}", kMost, options.max_segments);
  }
  return options.max_segments != 0 ? options.max_segments : fallback;
}

}  // namespace

DocumentBatch DocumentBatch::pack(std::span<const Document> documents, at::Tensor labels) {
  std::vector<Encoding> paragraphs;
  std::vector<int64_t> lengths;
  for (const Document& document : documents) {
    if (document.paragraphs.empty()) fail("document {} has no paragraph", lengths.size());
    paragraphs.insert(paragraphs.end(), document.paragraphs.begin(), document.paragraphs.end());
    lengths.push_back(std::ssize(document.paragraphs));
  }
  return {Batch::pack(paragraphs), Packing::from_lengths(lengths), std::move(labels)};
}

HierarchicalClassifier::HierarchicalClassifier(std::shared_ptr<Encoder> encoder,
                                               const HierarchicalOptions& options)
    : encoder_(std::move(encoder)), problem_type_(options.head.problem_type) {
  if (!encoder_) fail("HierarchicalClassifier needs an encoder");
  const Config config = config_of(*encoder_);
  labels_ = choose_classes(config, options.head);
  const Family& family = family_of(config);
  register_module(family.prefix, encoder_);
  const int64_t width = encoder_->width();
  document_encoder_ = add_module(
      *this, kDocumentEncoder,
      std::make_shared<DocumentEncoder>(config, width, segments_or(options, kDefaultSegments)));
  const ClassHead form{.dropout = family.token_head.dropout, .output = kDocumentClassifier};
  head_ = std::make_shared<ClassLayers>(*this, config, form, width,
                                        purpose_for_texts(options.head, labels_));
}

std::shared_ptr<HierarchicalClassifier> HierarchicalClassifier::from_pretrained(
    const std::string& name_or_path, const HierarchicalOptions& options) {
  StoredModel pretrained(name_or_path);
  const ClassifierOptions& head = options.head;
  const bool trained = pretrained.has_module(kDocumentEncoder);
  const int64_t saved = trained ? pretrained.config().size("max_segments", kDefaultSegments) : 0;
  pretrained.require_rows("document_encoder.position_embeddings.weight", saved, "max_segments");
  const int64_t segments = std::max(saved, segments_or(options, trained ? 0 : kDefaultSegments));
  if (head.require_head) {
    if (!trained) fail("{} was not trained as a hierarchical model", name_or_path);
    require_problem_type(pretrained.config(), head.problem_type);
    if (segments > saved) {
      fail("max_segments is {}, but {} has positions for {} paragraphs", segments, name_or_path,
           saved);
    }
  }

  // The pooler is not used, but is kept so that the saved encoder is whole.
  const EncoderParts parts{.pooler = pretrained.has_module("pooler"),
                           .decoder = trained && pretrained.has_module("decoder")};
  auto model = std::make_shared<HierarchicalClassifier>(
      pretrained.build_encoder(parts), HierarchicalOptions{head, trained ? saved : segments});
  std::vector<std::string> optional;
  if (!trained) optional.emplace_back(kDocumentEncoder);
  if (!head.require_head) optional.emplace_back(kDocumentClassifier);
  pretrained.load_into(*model, optional);
  model->document_encoder_->start_positions(saved, segments);
  if (!head.require_head) {
    model->head_->adapt(pretrained, *model, purpose_for_texts(head, model->labels()));
  }
  return model;
}

void HierarchicalClassifier::save_pretrained(const std::filesystem::path& folder) const {
  Config config = classifier_config(*encoder_, labels_, problem_type_);
  config.set("max_segments", max_segments());
  save_model(*this, config, class_suffix_of(*encoder_), folder);
}

at::Tensor HierarchicalClassifier::forward(const DocumentBatch& batch) {
  const Packing& documents = batch.documents;
  if (documents.tokens() != batch.paragraphs.packing.sequences()) {
    fail("the documents have {} paragraphs in all, but the batch holds {}", documents.tokens(),
         batch.paragraphs.packing.sequences());
  }
  if (documents.max_length() > max_segments()) {
    fail("a document has {} paragraphs, but the model takes at most {}; truncate it",
         documents.max_length(), max_segments());
  }
  const at::Tensor pooled =
      document_encoder_->forward(encoder_->first_states(batch.paragraphs), documents);
  return (*head_)(pooled, is_training());
}

Loss HierarchicalClassifier::loss(const DocumentBatch& batch) {
  return problem_loss(problem_type_, forward(batch), batch.labels);
}

int64_t HierarchicalClassifier::max_segments() const {
  return document_encoder_->max_segments();
}

}  // namespace mezzo
