#pragma once

#include <torch/nn/module.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "mezzo/core/batch.h"
#include "mezzo/core/export.h"
#include "mezzo/core/loss.h"
#include "mezzo/models/classifier_options.h"
#include "mezzo/models/encoder.h"
#include "mezzo/nn/linear.h"

namespace mezzo {
class ClassLayers;
}  // namespace mezzo

namespace MEZZO_PUBLIC mezzo {

/// An encoder under a classification head: Transformers' `...ForSequenceClassification`.
class SequenceClassifier : public torch::nn::Module {
 public:
  /// Puts a fresh head on `encoder`, which must not be null.
  explicit SequenceClassifier(std::shared_ptr<Encoder> encoder,
                              const ClassifierOptions& options = {});

  /// Loads a Transformers folder or Hub id into fp32 weights. A pooler or head that is absent, or a
  /// head for another problem type or number of classes, starts fresh and is logged. Any other
  /// mismatch is an InputError that names the tensor.
  static std::shared_ptr<SequenceClassifier> from_pretrained(const std::string& name_or_path,
                                                             const ClassifierOptions& options = {});

  /// Writes `config.json` and `model.safetensors`, creating the folder if needed. Throws as
  /// `Encoder::save_pretrained` does.
  void save_pretrained(const std::filesystem::path& folder) const;

  /// Logits: `[sequences, classes]`, fp32.
  at::Tensor forward(const Batch& batch);

  /// The problem type's loss against `batch.labels`, which has a row a sequence. Throws InputError
  /// if the labels are not as `ProblemType` has them.
  Loss loss(const Batch& batch);

  /// The name of each class, in the order of the logits.
  const std::vector<std::string>& labels() const { return labels_; }

  Encoder& encoder() const { return *encoder_; }

 private:
  std::shared_ptr<Encoder> encoder_;
  ProblemType problem_type_;
  std::vector<std::string> labels_;
  std::shared_ptr<ClassLayers> head_;
  bool skips_pooler_ = false;
};

}  // namespace MEZZO_PUBLIC mezzo
