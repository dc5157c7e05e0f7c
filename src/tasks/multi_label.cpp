// Any number of labels for each text, pair of texts or document.

#include <ATen/ops/binary_cross_entropy_with_logits.h>

#include <algorithm>
#include <format>
#include <map>
#include <span>
#include <utility>

#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "core/log.h"
#include "mezzo/metrics/classification.h"
#include "tasks/registry.h"
#include "tasks/sequence_task.h"

namespace mezzo::tasks {
namespace {

using LabelSet = std::vector<std::string>;
using LabelSetFiles = LabelledFiles<LabelSet>;

std::vector<std::string> union_of_labels(std::span<const LabelSet> sets) {
  std::vector<std::string> labels;
  for (const LabelSet& set : sets) labels.insert(labels.end(), set.begin(), set.end());
  return sorted_labels(std::move(labels));
}

// The whole training file names the classes, however few of its rows are used.
ClassifierOptions multi_label_head(const LabelSetFiles& input) {
  ClassifierOptions head{.require_head = !input.files.contains(Split::train),
                         .problem_type = ProblemType::multi_label};
  if (head.require_head) return head;
  const std::string path = input.files.at(Split::train).path.string();
  const std::vector<LabelSet>& sets = input.labels.at(Split::train);
  head.labels = union_of_labels(sets);
  if (head.labels.empty()) fail("{}: no row has a label. Is --label_column_name right?", path);
  head.label_shares = label_shares(sets);
  log(LogLevel::info,
      std::format("{}: {} classes in {} rows, of which {} have none", path, head.labels.size(),
                  sets.size(), std::ranges::count(sets, LabelSet())));
  return head;
}

class MultiLabel final : public SequenceTask {
 public:
  MultiLabel(const Options& options, const std::optional<Settings>& trained,
             const LabelSetFiles& input)
      : SequenceTask(options, trained, input.files, multi_label_head(input)),
        scored_classes_(std::ssize(classes())) {
    for (const auto& [split, all] : input.labels) {
      const std::span<const LabelSet> used = input.used_labels(split);
      const LabelIds ids =
          number_labels(input.files.at(split), union_of_labels(all), union_of_labels(used));
      for (const auto& [label, id] : ids) scored_classes_ = std::max(scored_classes_, id + 1);
      for (const LabelSet& set : used) {
        std::vector<int64_t>& numbers = labels_[split].emplace_back();
        for (const std::string& label : set) numbers.push_back(ids.at(label));
      }
    }
  }

  Metrics evaluate(Pass& pass) override {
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

  int64_t scored_classes_;  // The model's, and then the unseen ones.
  std::map<Split, std::vector<std::vector<int64_t>>> labels_;
};

std::unique_ptr<Task> make_multi_label(const Options& options,
                                       const std::optional<Settings>& trained) {
  return std::make_unique<MultiLabel>(options, trained,
                                      read_labelled_files<LabelSet>(options, trained));
}

}  // namespace

Job multi_label() {
  return {.name = "multi_label",
          .flags = SequenceTask::flags(),
          .make = make_multi_label,
          .recognises = [](const Config& config) {
            return problem_type_of(config) == "multi_label_classification";
          }};
}

}  // namespace mezzo::tasks
