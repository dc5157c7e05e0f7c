// Any number of labels for each text, pair of texts or document.

#include <ATen/ops/binary_cross_entropy_with_logits.h>

#include <algorithm>
#include <format>
#include <map>
#include <set>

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

// As label_shares gives them, from the whole training file. A class that it lacks counts as half a
// record.
std::map<std::string, double> shares_of_classes(const TextFile& file, FileLabels labels,
                                                const Classes& classes) {
  for (auto& [label, use] : labels.uses) use.in_run = use.count;
  const LabelReading reading = classes.read(labels);
  std::vector<double> counts(reading.names.size());
  int64_t without = 0;
  file.rows().each(file.rows().size(), [&](const TextRow& row) {
    std::set<int64_t> ids;
    for (const std::string& label : row.labels) ids.insert(reading.ids.at(label));
    for (const int64_t id : ids) ++counts[id];
    if (ids.empty()) ++without;
  });
  log(LogLevel::info, std::format("{}: {} classes in {} rows, of which {} have none", file.name(),
                                  classes.names().size(), file.rows().size(), without));
  std::map<std::string, double> shares;
  for (size_t id = 0; id < counts.size(); ++id) {
    shares[reading.names[id]] =
        std::max(counts[id], 0.5) / static_cast<double>(file.rows().size() + 1);
  }
  return shares;
}

class MultiLabel final : public SequenceTask {
 public:
  MultiLabel(const Options& options, const std::optional<Settings>& trained, const TextFiles& files,
             const FileLabels& first, const Classes& classes, const ClassifierOptions& head)
      : SequenceTask(options, trained, files, head) {
    use_classes(classes);
    for (const auto& [split, file] : files) {
      if (split == Split::test) continue;
      readings_[split] =
          classes.read(split == files.begin()->first ? first : labels_in(file, first.form));
      scored_classes_ = std::max(scored_classes_, std::ssize(readings_[split].names));
    }
  }

  Metrics evaluate(EvaluationPass& pass) override {
    const at::Tensor logits = validation_logits(pass);
    std::vector<std::vector<int64_t>> actual;
    file(Split::validation).rows().each(logits.size(0), [&](const TextRow& row) {
      actual.push_back(ids_of(Split::validation, row));
    });
    const auto scores = metrics::multi_label(actual, positive_classes(logits), scored_classes_);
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
  std::vector<int64_t> ids_of(Split split, const TextRow& row) const {
    std::vector<int64_t> ids;
    ids.reserve(row.labels.size());
    for (const std::string& label : row.labels) ids.push_back(readings_.at(split).ids.at(label));
    return ids;
  }

  at::Tensor training_labels(Rows rows) const override {
    std::vector<std::vector<int64_t>> sets;
    for (const TextRow& row : file(Split::train).rows().pick(rows))
      sets.push_back(ids_of(Split::train, row));
    return multi_hot(sets, std::ssize(classes()));
  }

  nlohmann::json prediction(const at::Tensor& logits) const override {
    const auto predicted = positive_classes(logits.unsqueeze(0));
    return {{"labels", pick(classes(), predicted.front())}, {"logits", values_of(logits)}};
  }

  int64_t scored_classes_ = 0;  // The model's, and then the unseen ones.
  std::map<Split, LabelReading> readings_;
};

std::unique_ptr<FileTask> make_multi_label(const Options& options,
                                           const std::optional<Settings>& trained) {
  const TextFiles files = read_text_files<LabelSet>(options, trained);
  const bool trains = files.contains(Split::train);
  const FileLabels first = labels_in(files.begin()->second, LabelForm::class_set);
  if (trains && first.uses.empty()) {
    fail("{}: no row has a label. Is @label_column_name right?", first.file);
  }
  const Classes classes = settle_classes(options, trained, first);
  ClassifierOptions head = head_for(options, ProblemType::multi_label, classes.names());
  if (trains) {
    if (head.labels.size() > 1) protect_cross_encoder(options, ProblemType::multi_label);
    head.label_shares = shares_of_classes(files.at(Split::train), first, classes);
  }
  return std::make_unique<MultiLabel>(options, trained, files, first, classes, head);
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
