// One label for each text, pair of texts or document.

#include "mezzo/metrics/classification.h"

#include <ATen/ops/tensor.h>

#include <format>
#include <map>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "mezzo/core/log.h"
#include "tasks/kinds/sequence_task.h"
#include "tasks/labels/checkpoint_head.h"
#include "tasks/labels/loss_options.h"
#include "tasks/registry.h"

namespace mezzo::tasks {
namespace {

void check_training_labels(const FileLabels& labels, size_t rows) {
  if (labels.uses.size() < 2) {
    fail(
        "{}: every row has the label '{}', and classification needs two or more. Is "
        "@label_column_name right?",
        labels.file, labels.uses.begin()->first);
  }
  if (labels.uses.size() > 10 && 2 * labels.uses.size() > rows) {
    log(LogLevel::warning,
        std::format("{}: few of its labels repeat. Are these labels, rather than scores or ids?",
                    labels.file));
  }
}

class Classification final : public SequenceTask {
 public:
  Classification(const Options& options, const std::optional<Settings>& trained,
                 const TextFiles& files, const FileLabels& first, const Classes& classes)
      : SequenceTask(options, trained, files,
                     head_for(options, ProblemType::single_label, classes.names())) {
    use_classes(classes);
    for (const auto& [split, file] : files) {
      if (split == Split::test) continue;
      readings_[split] =
          classes.read(split == files.begin()->first ? first : labels_in(file, first.form));
    }
    if (files.contains(Split::train))
      loss_ = loss_options(options, first, readings_.at(Split::train));
  }

  Metrics evaluate(EvaluationPass& pass) override {
    const at::Tensor logits = validation_logits(pass);
    const LabelReading& reading = readings_.at(Split::validation);
    std::vector<int64_t> actual;
    file(Split::validation).rows().each(logits.size(0), [&](const TextRow& row) {
      actual.push_back(reading.ids.at(row.labels.front()));
    });
    const at::Tensor best = logits.argmax(1);
    const std::vector predicted(best.const_data_ptr<int64_t>(),
                                best.const_data_ptr<int64_t>() + best.numel());
    const auto scores = metrics::classification(actual, predicted);
    pass.show_classes(reading.names, actual, predicted);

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
    std::vector<int64_t> ids;
    for (const TextRow& row : file(Split::train).rows().pick(rows)) {
      ids.push_back(readings_.at(Split::train).ids.at(row.labels.front()));
    }
    return at::tensor(ids);
  }

  Loss training_loss(const at::Tensor& logits, const at::Tensor& labels) const override {
    return cross_entropy(logits, labels, loss_);
  }

  nlohmann::json prediction(const at::Tensor& logits) const override {
    return {{"label", classes()[logits.argmax().item<int64_t>()]},
            {"score", logits.softmax(0).max().item<double>()},
            {"logits", values_of(logits)}};
  }

  std::map<Split, LabelReading> readings_;
  CrossEntropyOptions loss_;
};

std::unique_ptr<FileTask> make_classification(const Options& options,
                                              const std::optional<Settings>& trained) {
  const TextFiles files = read_text_files<std::string>(options, trained);
  const bool trains = files.contains(Split::train);
  const FileLabels first = labels_in(files.begin()->second, LabelForm::one_class);
  const size_t rows = files.begin()->second.rows().size();
  if (trains) check_training_labels(first, rows);
  const Classes classes = settle_classes(options, trained, first);
  protect_cross_encoder(options, ProblemType::single_label);
  if (trains) {
    log(LogLevel::info,
        std::format("{}: {} classes in {} rows", first.file, classes.names().size(), rows));
  }
  return std::make_unique<Classification>(options, trained, files, first, classes);
}

}  // namespace

TaskKind classification() {
  OptionNames options = SequenceTask::options_with_classes();
  options.insert({"class_weights", "label_smoothing_factor"});
  return {.name = "classification",
          .options = options,
          .make = make_classification,
          .recognises = [](const Config& config) {
            return problem_type_of(config) == "single_label_classification";
          }};
}

}  // namespace mezzo::tasks
