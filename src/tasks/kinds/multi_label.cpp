// Any number of labels for each text, pair of texts or document.

#include <ATen/ops/binary_cross_entropy_with_logits.h>

#include <algorithm>
#include <format>
#include <map>
#include <ranges>
#include <span>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "mezzo/core/log.h"
#include "mezzo/metrics/classification.h"
#include "tasks/kinds/sequence_task.h"
#include "tasks/labels/checkpoint_head.h"
#include "tasks/registry.h"

namespace mezzo::tasks {
namespace {

using LabelSet = std::vector<std::string>;
using LabelSetFiles = LabelledFiles<LabelSet>;

// From the whole training file. A class that it lacks counts as half a record.
std::map<std::string, double> shares_of_classes(const LabelSetFiles& input,
                                                const Classes& classes) {
  FileLabels labels = labels_in(input, Split::train);
  for (auto& [label, use] : labels.uses) use.in_run = true;
  const LabelReading reading = classes.read(labels);
  std::vector<LabelSet> sets = input.labels.at(Split::train);
  for (LabelSet& set : sets) {
    for (std::string& label : set) label = reading.names[reading.ids.at(label)];
  }
  std::map<std::string, double> shares = label_shares(sets);
  for (const std::string& name : classes.names()) {
    shares.try_emplace(name, 0.5 / static_cast<double>(sets.size() + 1));
  }
  return shares;
}

class MultiLabel final : public SequenceTask {
 public:
  MultiLabel(const Options& options, const std::optional<Settings>& trained,
             const LabelSetFiles& input, const Classes& classes, const ClassifierOptions& head)
      : SequenceTask(options, trained, input.files, head) {
    use_classes(classes);
    for (const Split split : input.labels | std::views::keys) {
      const LabelReading reading = classes.read(labels_in(input, split));
      scored_classes_ = std::max(scored_classes_, std::ssize(reading.names));
      for (const LabelSet& set : input.used_labels(split)) {
        std::vector<int64_t>& numbers = labels_[split].emplace_back();
        for (const std::string& label : set) numbers.push_back(reading.ids.at(label));
      }
    }
  }

  Metrics evaluate(EvaluationPass& pass) override {
    const at::Tensor logits = validation_logits(pass);
    const std::span actual = std::span(labels_.at(Split::validation)).first(logits.size(0));
    const auto scores = metrics::multi_label({actual.begin(), actual.end()},
                                             positive_classes(logits), scored_classes_);
    // An unseen label has no logit.
    const at::Tensor targets = multi_hot(actual, scored_classes_).slice(1, 0, logits.size(1));
    const at::Tensor loss = at::binary_cross_entropy_with_logits(logits, targets.to(at::kDouble));
    return {{"loss", loss.item<double>()},
            {"micro_f1", scores.micro_f1},
            {"macro_f1", scores.macro_f1},
            {"lexglue_micro_f1", scores.lexglue_micro_f1},
            {"lexglue_macro_f1", scores.lexglue_macro_f1}};
  }

 private:
  at::Tensor training_labels(Rows rows) const override {
    return multi_hot(pick(labels_.at(Split::train), rows), std::ssize(classes()));
  }

  nlohmann::json prediction(const at::Tensor& logits) const override {
    const auto predicted = positive_classes(logits.unsqueeze(0));
    return {{"labels", pick(classes(), predicted.front())}, {"logits", values_of(logits)}};
  }

  int64_t scored_classes_ = 0;  // The model's, and then the unseen ones.
  std::map<Split, std::vector<std::vector<int64_t>>> labels_;
};

std::unique_ptr<FileTask> make_multi_label(const Options& options,
                                           const std::optional<Settings>& trained) {
  const LabelSetFiles input = read_labelled_files<LabelSet>(options, trained);
  const bool trains = input.files.contains(Split::train);
  const FileLabels first = labels_in(input, trains ? Split::train : Split::validation);
  if (trains && first.uses.empty()) {
    fail("{}: no row has a label. Is @label_column_name right?", first.file);
  }
  const Classes classes = settle_classes(options, trained, first);
  ClassifierOptions head = head_for(options, ProblemType::multi_label, classes.names());
  if (trains) {
    if (head.labels.size() > 1) protect_cross_encoder(options, ProblemType::multi_label);
    head.label_shares = shares_of_classes(input, classes);
    const std::vector<LabelSet>& sets = input.labels.at(Split::train);
    log(LogLevel::info,
        std::format("{}: {} classes in {} rows, of which {} have none", first.file,
                    head.labels.size(), sets.size(), std::ranges::count(sets, LabelSet())));
  }
  return std::make_unique<MultiLabel>(options, trained, input, classes, head);
}

}  // namespace

TaskKind multi_label() {
  return {.name = "multi_label",
          .options = SequenceTask::options_with_classes(),
          .make = make_multi_label,
          .recognises = [](const Config& config) {
            return problem_type_of(config) == "multi_label_classification";
          }};
}

}  // namespace mezzo::tasks
