#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "mezzo/models/config.h"
#include "mezzo/models/hierarchical_classifier.h"
#include "mezzo/models/sequence_classifier.h"
#include "tasks/file_task.h"
#include "tasks/input/text_input.h"
#include "tasks/labels/classes.h"

namespace mezzo::tasks {

// What classification, regression and multi_label share: a model with a row of logits for each
// text, pair or, with hierarchical, document. They differ in their labels.
class SequenceTask : public FileTask {
 public:
  SequenceTask(const Options& options, const std::optional<Settings>& trained,
               const TextFiles& files, const ClassifierOptions& head);

  static OptionNames own_options();
  static OptionNames options_with_classes();

  torch::nn::Module& model() override;
  void describe_input(Split split, Facts& facts) const override;
  int64_t length(int64_t row) const override;
  int64_t backward(Rows rows, const TrainingContext& training) override;
  std::vector<std::string> predictions(Rows rows) override;
  void save(const std::filesystem::path& folder) override;

 protected:
  const TextFile& file(Split split) const { return records_.at(split).file(); }
  std::vector<double> training_scores(Rows rows) const;

  // By output: the model's, until use_classes names them.
  const std::vector<std::string>& classes() const { return classes_; }
  void use_classes(const Classes& classes);

  // [records, classes], fp64, for the validation records that the pass reaches: the first ones.
  at::Tensor validation_logits(EvaluationPass& pass);

  // One record's logits, [classes].
  static std::vector<double> values_of(const at::Tensor& logits);

 private:
  // As the model's loss takes them.
  virtual at::Tensor training_labels(Rows rows) const = 0;
  // By default, that of the head's problem type.
  virtual Loss training_loss(const at::Tensor& logits, const at::Tensor& labels) const;
  // From one record's logits: [classes], fp64.
  virtual nlohmann::json prediction(const at::Tensor& logits) const = 0;

  void load_flat(const Options& options, const std::optional<Settings>& trained,
                 const TextFiles& files, const ClassifierOptions& head);
  void load_hierarchical(const Options& options, bool remembered, const ClassifierOptions& head);
  at::Tensor logits_of(Split split, Rows rows);

  Settings settings_;
  ProblemType problem_;
  Tokenizer tokenizer_;
  std::variant<std::shared_ptr<SequenceClassifier>, std::shared_ptr<HierarchicalClassifier>> model_;
  EncodedFiles<TextRow, Document> records_;
  std::vector<std::string> classes_;
};

// The problem_type of a ...ForSequenceClassification config.json, or "" for any other model's.
std::string problem_type_of(const Config& config);

}  // namespace mezzo::tasks
