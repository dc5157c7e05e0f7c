#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "mezzo/models/hierarchical_classifier.h"
#include "mezzo/models/sequence_classifier.h"
#include "models/config.h"
#include "tasks/labels.h"
#include "tasks/task.h"
#include "tasks/text_input.h"

namespace mezzo::tasks {

// What classification, regression and multi_label share: a model with a row of logits for each
// text, pair or, with --hierarchical, document. They differ in their labels.
class SequenceTask : public Task {
 public:
  SequenceTask(const Options& options, const std::optional<Settings>& trained,
               const TextFiles& files, const ClassifierOptions& head);

  static FlagNames flags();

  torch::nn::Module& model() override;
  int64_t size(Split split) const override { return std::ssize(records_.at(split)); }
  int64_t truncated() const override;
  int64_t length(int64_t row) const override;
  int64_t backward(Rows rows, const Training& training) override;
  std::vector<std::string> predict(Rows rows) override;
  void save(const std::filesystem::path& folder) const override;

 protected:
  const std::vector<std::string>& classes() const;

  // The class of each label in `used`, which are those of the rows in use; `all` are those of the
  // whole file. Both come from sorted_labels. Unseen ones are numbered beyond the classes.
  LabelIds number_labels(const TextFile& file, std::span<const std::string> all,
                         std::span<const std::string> used) const;

  // [records, classes], fp64, for the validation records that the pass reaches: the first ones.
  at::Tensor validation_logits(Pass& pass);

  // One record's logits, [classes].
  static std::vector<double> values_of(const at::Tensor& logits);

 private:
  // As the model's loss takes them.
  virtual at::Tensor training_labels(Rows rows) const = 0;
  // From one record's logits: [classes], fp64.
  virtual nlohmann::json prediction(const at::Tensor& logits) const = 0;

  void load_flat(const Options& options, const std::optional<Settings>& trained,
                 const TextFiles& files, const ClassifierOptions& head);
  void load_hierarchical(const Options& options, bool remembered, const ClassifierOptions& head);
  at::Tensor logits_of(Split split, Rows rows);

  Settings settings_;
  bool classes_named_here_;  // After a training file's labels, so no other reading is tried.
  Tokenizer tokenizer_;
  std::variant<std::shared_ptr<SequenceClassifier>, std::shared_ptr<HierarchicalClassifier>> model_;
  std::map<Split, std::vector<Document>> records_;
};

// The problem_type of a ...ForSequenceClassification config.json, or "" for any other model's.
std::string problem_type_of(const Config& config);

}  // namespace mezzo::tasks
