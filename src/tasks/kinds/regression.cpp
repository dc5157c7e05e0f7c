// A number for each text, pair of texts or document.

#include "mezzo/metrics/regression.h"

#include <ATen/ops/tensor.h>

#include <cmath>
#include <map>
#include <span>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "tasks/kinds/sequence_task.h"
#include "tasks/labels/checkpoint_head.h"
#include "tasks/registry.h"

namespace mezzo::tasks {
namespace {

using ScoreFiles = LabelledFiles<double>;

void check_training_scores(const ScoreFiles& input) {
  constexpr double kLargest = 1e15;  // Leaves fp32 room for a batch's sum of squares.
  const std::span<const double> scores = input.used_labels(Split::train);
  for (size_t row = 0; row < scores.size(); ++row) {
    if (std::abs(scores[row]) <= kLargest) continue;
    fail("{}:{}: the label {:g} is too large to train on; scale the labels to at most {:g}",
         input.files.at(Split::train).path.string(), input.lines.at(Split::train)[row], scores[row],
         kLargest);
  }
}

class Regression final : public SequenceTask {
 public:
  Regression(const Options& options, const std::optional<Settings>& trained,
             const ScoreFiles& input)
      : SequenceTask(options, trained, input.files, head_for(options, ProblemType::regression)),
        labels_(input.labels) {}

  Metrics evaluate(EvaluationPass& pass) override {
    const std::vector<double> predicted = values_of(validation_logits(pass).squeeze(1));
    const std::span actual = std::span(labels_.at(Split::validation)).first(predicted.size());
    const auto scores = metrics::regression({actual.begin(), actual.end()}, predicted);
    return {{"loss", scores.mse},
            {"mse", scores.mse},
            {"pearson", scores.pearson},
            {"spearman", scores.spearman}};
  }

 private:
  at::Tensor training_labels(Rows rows) const override {
    return at::tensor(pick(labels_.at(Split::train), rows), at::kDouble);
  }

  nlohmann::json prediction(const at::Tensor& logits) const override {
    return {{"value", logits.item<double>()}};
  }

  std::map<Split, std::vector<double>> labels_;
};

std::unique_ptr<FileTask> make_regression(const Options& options,
                                          const std::optional<Settings>& trained) {
  const ScoreFiles input = read_labelled_files<double>(options, trained);
  if (input.files.contains(Split::train)) {
    check_training_scores(input);
    protect_cross_encoder(options, ProblemType::regression, input.labels.at(Split::train));
  }
  return std::make_unique<Regression>(options, trained, input);
}

}  // namespace

TaskKind regression() {
  return {
      .name = "regression",
      .options = SequenceTask::own_options(),
      .make = make_regression,
      .recognises = [](const Config& config) { return problem_type_of(config) == "regression"; }};
}

}  // namespace mezzo::tasks
