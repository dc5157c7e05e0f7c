// A number for each text, pair of texts or document.

#include "mezzo/metrics/regression.h"

#include <ATen/ops/tensor.h>

#include <cmath>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "tasks/kinds/sequence_task.h"
#include "tasks/labels/checkpoint_head.h"
#include "tasks/registry.h"

namespace mezzo::tasks {
namespace {

void check_training_scores(const Options& options, const TextFile& file) {
  constexpr double kLargest = 1e15;  // Leaves fp32 room for a batch's sum of squares.
  bool are_bits = true;
  file.rows().each(file.used(), [&](const TextRow& row) {
    are_bits = are_bits && (row.score == 0 || row.score == 1);
    if (std::abs(row.score) <= kLargest) return;
    fail("{}: the label {:g} is too large to train on; scale the labels to at most {:g}",
         file.places().of(row.line), row.score, kLargest);
  });
  protect_cross_encoder(options, ProblemType::regression, are_bits);
}

class Regression final : public SequenceTask {
 public:
  Regression(const Options& options, const std::optional<Settings>& trained, const TextFiles& files)
      : SequenceTask(options, trained, files, head_for(options, ProblemType::regression)) {}

  Metrics evaluate(EvaluationPass& pass) override {
    const std::vector<double> predicted = values_of(validation_logits(pass).squeeze(1));
    std::vector<double> actual = scores_in(file(Split::validation));
    actual.resize(predicted.size());
    const auto scores = metrics::regression(actual, predicted);
    return {{"loss", scores.mse},
            {"mse", scores.mse},
            {"pearson", scores.pearson},
            {"spearman", scores.spearman}};
  }

 private:
  at::Tensor training_labels(Rows rows) const override {
    return at::tensor(training_scores(rows), at::kDouble);
  }

  nlohmann::json prediction(const at::Tensor& logits) const override {
    return {{"value", logits.item<double>()}};
  }
};

std::unique_ptr<FileTask> make_regression(const Options& options,
                                          const std::optional<Settings>& trained) {
  const TextFiles files = read_text_files<double>(options, trained);
  if (files.contains(Split::train)) check_training_scores(options, files.at(Split::train));
  return std::make_unique<Regression>(options, trained, files);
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
