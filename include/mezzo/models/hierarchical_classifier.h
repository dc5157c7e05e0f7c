#pragma once

#include <torch/nn/module.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "mezzo/core/batch.h"
#include "mezzo/core/export.h"
#include "mezzo/core/loss.h"
#include "mezzo/io/document.h"
#include "mezzo/models/classifier_options.h"
#include "mezzo/models/encoder.h"
#include "mezzo/nn/linear.h"

namespace mezzo {
class ClassLayers;
}  // namespace mezzo

namespace MEZZO_PUBLIC mezzo {

/// Packed documents and their labels.
struct DocumentBatch {
  Batch paragraphs;   ///< Of all the documents, end to end.
  Packing documents;  ///< Its lengths count paragraphs.
  at::Tensor labels;  ///< A row a document, as the `ProblemType` has it; undefined for prediction.

  /// Throws InputError for a document with no paragraph.
  static DocumentBatch pack(std::span<const Document> documents, at::Tensor labels = {});
};

struct HierarchicalOptions {
  ClassifierOptions head{};
  /// The paragraphs that a document must be able to have, up to 65,536. 0 means the checkpoint's
  /// number, or 64.
  int64_t max_segments = 0;
};

/// Hierarchical BERT (Chalkidis et al., 2022), over any encoder. Two more transformer layers read
/// the first token of each paragraph, and a linear layer reads their maximum over the paragraphs.
class HierarchicalClassifier : public torch::nn::Module {
 public:
  /// Puts fresh upper layers and a fresh head on `encoder`, which must not be null.
  explicit HierarchicalClassifier(std::shared_ptr<Encoder> encoder,
                                  const HierarchicalOptions& options = {});

  /// As `SequenceClassifier::from_pretrained`. The upper layers start fresh unless this class saved
  /// the checkpoint. Positions beyond the saved ones start fresh too, or with `require_head` are an
  /// InputError.
  static std::shared_ptr<HierarchicalClassifier> from_pretrained(
      const std::string& name_or_path, const HierarchicalOptions& options = {});

  /// Writes `config.json` and `model.safetensors`, from which Transformers loads the encoder alone.
  /// Throws as `Encoder::save_pretrained` does.
  void save_pretrained(const std::filesystem::path& folder) const;

  /// Logits: `[documents, classes]`, fp32. Throws InputError for a document of more than
  /// `max_segments()` paragraphs, or if `batch.documents` does not add up to the paragraphs.
  at::Tensor forward(const DocumentBatch& batch);

  /// The problem type's loss against `batch.labels`. Throws InputError if they are not as
  /// `ProblemType` has them.
  Loss loss(const DocumentBatch& batch);

  /// The most paragraphs that one document may have.
  int64_t max_segments() const;

  /// The name of each class, in the order of the logits.
  const std::vector<std::string>& labels() const { return labels_; }

  Encoder& encoder() const { return *encoder_; }

 private:
  class MEZZO_PRIVATE DocumentEncoder;

  std::shared_ptr<Encoder> encoder_;
  ProblemType problem_type_;
  std::vector<std::string> labels_;
  std::shared_ptr<DocumentEncoder> document_encoder_;
  std::shared_ptr<ClassLayers> head_;
};

}  // namespace MEZZO_PUBLIC mezzo
