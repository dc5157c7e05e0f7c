#pragma once

#include <torch/nn/module.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "mezzo/core/batch.h"
#include "mezzo/core/loss.h"
#include "mezzo/models/encoder.h"
#include "mezzo/models/problem_type.h"
#include "mezzo/nn/linear.h"

namespace mezzo {

/// Without `num_labels` or `labels`, the classes are the checkpoint's, or two. Regression has one.
struct ClassifierOptions {
  int64_t num_labels = 0;
  /// Class names. If a checkpoint names the same ones in another order, its order is kept, so that
  /// its trained head stays right: read the numbering from `SequenceClassifier::labels`.
  std::vector<std::string> labels;
  /// Makes a checkpoint without a head trained for `problem_type` an error, as inference should.
  bool require_head = false;
  ProblemType problem_type = ProblemType::single_label;
  /// For `multi_label`, by class name: the share of the records that have it, between 0 and 1. A
  /// fresh head then starts at those odds. From even odds, rare labels can stall a run for epochs.
  std::map<std::string, double> label_shares;
};

/// An encoder under a classification head: Transformers' `...ForSequenceClassification`, or for T5
/// a linear layer on the mean of the encoder's tokens.
class SequenceClassifier : public torch::nn::Module {
 public:
  /// Puts a fresh head on `encoder`.
  explicit SequenceClassifier(std::shared_ptr<Encoder> encoder,
                              const ClassifierOptions& options = {});

  /// Loads a Transformers folder or Hub id into fp32 weights. A pooler or head that is absent, or a
  /// head for another problem type or number of classes, starts fresh and is logged. Any other
  /// mismatch is an InputError that names the tensor.
  static std::shared_ptr<SequenceClassifier> from_pretrained(const std::string& name_or_path,
                                                             const ClassifierOptions& options = {});

  /// Writes `config.json` and `model.safetensors`, creating the folder if needed.
  void save_pretrained(const std::filesystem::path& folder) const;

  /// Logits: `[sequences, classes]`, fp32.
  at::Tensor forward(const Batch& batch);

  /// The problem type's loss against `batch.labels`, which has a row a sequence.
  Loss loss(const Batch& batch);

  const std::vector<std::string>& labels() const { return labels_; }
  Encoder& encoder() const { return *encoder_; }

 private:
  std::shared_ptr<Encoder> encoder_;
  ProblemType problem_type_;
  std::vector<std::string> labels_;
  double dropout_ = 0;
  Linear hidden_{nullptr};
  Linear classifier_{nullptr};
};

}  // namespace mezzo
