// One label for each text, pair of texts or document.

#include "mezzo/metrics/classification.h"

#include <ATen/ops/tensor.h>

#include <format>
#include <map>
#include <span>
#include <utility>

#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "core/log.h"
#include "tasks/registry.h"
#include "tasks/sequence_task.h"

namespace mezzo::tasks {
namespace {

using ClassFiles = LabelledFiles<std::string>;

std::vector<std::string> distinct_classes(std::span<const std::string> labels) {
  return sorted_labels({labels.begin(), labels.end()});
}

// The whole training file names the classes, however few of its rows are used.
ClassifierOptions single_label_head(const ClassFiles& input) {
  if (!input.files.contains(Split::train)) return {.require_head = true};
  const std::string path = input.files.at(Split::train).path.string();
  std::vector<std::string> labels = distinct_classes(input.labels.at(Split::train));
  if (labels.size() < 2) {
    fail(
        "{}: every row has the label '{}', and classification needs two or more. Is "
        "--label_column_name right?",
        path, labels.front());
  }
  const size_t rows = input.labels.at(Split::train).size();
  const bool few_repeat = labels.size() > 10 && 2 * labels.size() > rows;
  log(few_repeat ? LogLevel::warning : LogLevel::info,
      std::format("{}: {} classes in {} rows{}", path, labels.size(), rows,
                  few_repeat ? ". Are these labels, rather than scores or ids?" : ""));
  return {.labels = std::move(labels)};
}

class Classification final : public SequenceTask {
 public:
  Classification(const Options& options, const std::optional<Settings>& trained,
                 const ClassFiles& input)
      : SequenceTask(options, trained, input.files, single_label_head(input)) {
    for (const auto& [split, all] : input.labels) {
      const std::span<const std::string> used = input.used_labels(split);
      const LabelIds ids =
          number_labels(input.files.at(split), distinct_classes(all), distinct_classes(used));
      for (const std::string& label : used) labels_[split].push_back(ids.at(label));
    }
  }

  Metrics evaluate(Pass& pass) override {
    const at::Tensor logits = validation_logits(pass);
    const std::span labels = std::span(labels_.at(Split::validation)).first(logits.size(0));
    const std::vector<int64_t> actual(labels.begin(), labels.end());
    const at::Tensor best = logits.argmax(1);
    const auto* predicted = best.const_data_ptr<int64_t>();
    const auto scores = metrics::classification(actual, {predicted, predicted + best.numel()});

    const at::Tensor ids = at::tensor(actual);
    const at::Tensor seen = ids.lt(logits.size(1));  // An unseen label has no logit.
    const at::Tensor losses = -logits.log_softmax(1).index({seen, ids.masked_select(seen)});
    return {{"loss", losses.mean().item<double>()},
            {"accuracy", scores.accuracy},
            {"macro_f1", scores.macro_f1},
            {"matthews", scores.matthews}};
  }

 private:
  at::Tensor training_labels(Rows rows) const override {
    return at::tensor(pick(labels_.at(Split::train), rows));
  }

  nlohmann::json prediction(const at::Tensor& logits) const override {
    return {{"label", classes()[logits.argmax().item<int64_t>()]},
            {"score", logits.softmax(0).max().item<double>()},
            {"logits", values_of(logits)}};
  }

  std::map<Split, std::vector<int64_t>> labels_;
};

std::unique_ptr<Task> make_classification(const Options& options,
                                          const std::optional<Settings>& trained) {
  return std::make_unique<Classification>(options, trained,
                                          read_labelled_files<std::string>(options, trained));
}

}  // namespace

Job classification() {
  return {.name = "classification",
          .flags = SequenceTask::flags(),
          .make = make_classification,
          .recognises = [](const Config& config) {
            return problem_type_of(config) == "single_label_classification";
          }};
}

}  // namespace mezzo::tasks
