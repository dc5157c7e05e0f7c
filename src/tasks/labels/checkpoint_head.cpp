#include "tasks/labels/checkpoint_head.h"

#include "base/fail.h"
#include "io/files/model_source.h"
#include "mezzo/models/config.h"
#include "models/heads/classifiers/classifier_head.h"
#include "tasks/settings/settings_file.h"

namespace mezzo::tasks {
namespace {

// Transformers notes a problem_type once it has computed a loss. sentence-transformers never does.
bool has_one_untyped_output(const Config& config) {
  return config.architecture().ends_with("ForSequenceClassification") &&
         outputs_in_config(config) == 1 && config.text("problem_type", "").empty();
}

}  // namespace

Classes settle_classes(const Options& options, const std::optional<Settings>& trained,
                       const FileLabels& labels) {
  const io::ModelSource source(options.model);
  ModelClasses model{.names = classes_in_config(StoredModel(options.model).config())};
  const bool trains = !options.train_file.empty();
  std::optional<Settings> earlier = trained;
  if (trains && labels.are_integers()) earlier = load_settings(source);
  if (earlier && earlier->task == options.settings.task) {
    model.numbers = earlier->class_numbers;
    model.trained_here = true;
  }
  return trains ? Classes::to_train(options, model, labels)
                : Classes::of_model(options, model, labels);
}

ClassifierOptions head_for(const Options& options, ProblemType problem,
                           const std::vector<std::string>& classes) {
  if (options.train_file.empty()) return {.require_head = true, .problem_type = problem};
  return {.labels = classes,
          .problem_type = problem,
          .keep_order = true,
          .new_head = options.new_head && !options.resuming};
}

bool is_cross_encoder(const StoredModel& model) {
  const Config& config = model.config();
  if (!has_one_untyped_output(config)) return false;
  if (config.json("sbert_ce_default_activation_function") != "null" ||
      config.json("sentence_transformers") != "null")
    return true;
  const auto file = model.source().find("config_sentence_transformers.json");
  return file && Config::read(*file).text("model_type", "") == "CrossEncoder";
}

void protect_cross_encoder(const Options& options, ProblemType problem, bool labels_are_bits) {
  if (options.train_file.empty() || options.new_head || options.resuming) return;
  const StoredModel stored(options.model);
  if (!has_one_untyped_output(stored.config())) return;
  if (problem == ProblemType::regression) {
    if (!is_cross_encoder(stored) && !labels_are_bits) return;
  } else if (options.ignore_mismatched_sizes) {
    return;
  }
  fail(
      "{} has a cross-encoder's head, whose one output is a logit, and @task={} {}. To go on with "
      "it, pass @task=reranking. To train a new head on its encoder, pass @new_head",
      options.model, options.settings.task,
      problem == ProblemType::regression ? "would fit that logit to the labels by squared error"
                                         : "would drop it");
}

}  // namespace mezzo::tasks
