#include "tasks/kinds/sequence_task.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <format>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "mezzo/core/log.h"
#include "models/heads/classifiers/classifier_head.h"
#include "models/heads/classifiers/problem_loss.h"
#include "tasks/settings/model_fit.h"
#include "tasks/settings/settings_file.h"

namespace mezzo::tasks {
namespace {

Batch input_for(const SequenceClassifier& /*model*/, const DocumentBatch& batch) {
  Batch texts = batch.paragraphs;
  texts.labels = batch.labels;
  return texts;
}

DocumentBatch input_for(const HierarchicalClassifier& /*model*/, const DocumentBatch& batch) {
  return batch;
}

void check_token_types(const std::string& model, const Encoder& encoder, const Tokenizer& tokenizer,
                       const TextFile& file) {
  if (file.summary().columns.has_pair() &&
      std::ranges::count(tokenizer.encode("", "").type_ids, 1) > 0 &&
      nlohmann::json::parse(encoder.config_json())["type_vocab_size"] == 1) {
    fail("{} holds pairs of texts, but {} takes single ones: its type_vocab_size is 1", file.name(),
         model);
  }
}

// LexGLUE's scripts pass all three lengths, whichever model they ask for.
void check_idle_lengths(const Options& options) {
  const bool hierarchical = options.settings.hierarchical;
  for (const std::string& option : options.given) {
    const bool is_idle = hierarchical ? option == "max_seq_length"
                                      : option == "max_segments" || option == "max_seg_length";
    if (!is_idle) continue;
    if (!hierarchical && !options.given.contains("hierarchical")) {
      fail("{} is for documents in paragraphs. Pass @hierarchical too, or @max_seq_length instead",
           option_name(option));
    }
    log(LogLevel::warning, message("{} has no effect {} @hierarchical", option_name(option),
                                   hierarchical ? "with" : "without"));
  }
}

}  // namespace

SequenceTask::SequenceTask(const Options& options, const std::optional<Settings>& trained,
                           const TextFiles& files, const ClassifierOptions& head)
    : settings_(options.settings),
      problem_(head.problem_type),
      tokenizer_(Tokenizer::from_pretrained(options.model)) {
  check_idle_lengths(options);
  if (settings_.hierarchical) {
    load_hierarchical(options, trained.has_value(), head);
  } else {
    load_flat(options, trained, files, head);
  }
  check_vocabulary(
      options.model, tokenizer_.vocab_size(),
      std::visit([](const auto& model) { return model->encoder().vocab_size(); }, model_));
  settings_.columns = files.begin()->second.summary().columns;
  for (const auto& [split, file] : files) {
    use_records(split, records_
                           .try_emplace(split, file, tokenizer_, settings_,
                                        text_store(tokenizer_, settings_), text_wording(settings_))
                           .first->second);
    if (const int64_t unlabelled = file.summary().unlabelled; unlabelled > 0) {
      log(LogLevel::info,
          std::format("{}: {} unlabelled records are left out", file.name(), unlabelled));
    }
  }
  classes_ = std::visit([](const auto& model) { return model->labels(); }, model_);
}

void SequenceTask::load_flat(const Options& options, const std::optional<Settings>& trained,
                             const TextFiles& files, const ClassifierOptions& head) {
  const auto model = SequenceClassifier::from_pretrained(options.model, head);
  for (const auto& [split, file] : files)
    check_token_types(options.model, model->encoder(), tokenizer_, file);
  settings_.max_seq_length =
      choose_max_length(options, trained, tokenizer_, model->encoder().max_length());
  model_ = model;
}

void SequenceTask::load_hierarchical(const Options& options, bool remembered,
                                     const ClassifierOptions& head) {
  // A model that the library saved has no mezzo.json, but knows its own limit.
  const bool ask_model =
      head.require_head && !remembered && !options.given.contains("max_segments");
  const auto model = HierarchicalClassifier::from_pretrained(
      options.model, {.head = head, .max_segments = ask_model ? 0 : settings_.max_segments});
  if (ask_model) settings_.max_segments = model->max_segments();

  if (!remembered && !options.given.contains("max_seg_length")) {
    const int64_t stated = tokenizer_.model_max_length().value_or(settings_.max_seg_length);
    settings_.max_seg_length = std::min(settings_.max_seg_length, stated);
  }
  settings_.max_seg_length = fit_length(options, "max_seg_length", settings_.max_seg_length,
                                        model->encoder().max_length());
  settings_.max_seq_length = 0;
  model_ = model;
}

OptionNames SequenceTask::own_options() {
  return {"max_seq_length",    "text_column_name", "text_pair_column_name",
          "label_column_name", "hierarchical",     "max_segments",
          "max_seg_length",    "unlabelled",       "new_head"};
}

OptionNames SequenceTask::options_with_classes() {
  OptionNames all = own_options();
  all.insert("class_names");
  return all;
}

torch::nn::Module& SequenceTask::model() {
  return std::visit([](const auto& model) -> torch::nn::Module& { return *model; }, model_);
}

void SequenceTask::use_classes(const Classes& classes) {
  classes_ = classes.names();
  if (records_.contains(Split::train)) settings_.class_numbers = classes.numbers();
}

void SequenceTask::describe_input(Split split, Facts& facts) const {
  facts["unlabelled_samples"] = file(split).summary().unlabelled;
}

std::vector<double> SequenceTask::training_scores(Rows rows) const {
  std::vector<double> scores;
  for (const TextRow& row : file(Split::train).rows().pick(rows)) scores.push_back(row.score);
  return scores;
}

int64_t SequenceTask::length(int64_t row) const {
  const Document record = records_.at(Split::train).items()[row];
  int64_t tokens = 0;
  for (const Encoding& paragraph : record.paragraphs) tokens += std::ssize(paragraph.ids);
  return tokens;
}

int64_t SequenceTask::backward(Rows rows, const TrainingContext& training) {
  const DocumentBatch batch =
      DocumentBatch::pack(records_.at(Split::train).items().pick(rows), training_labels(rows));
  const auto loss = [&](const auto& model) {
    return training_loss(model->forward(input_for(*model, batch)), batch.labels);
  };
  training.amp.backward([&] { return std::visit(loss, model_); }, training.micro_batch);
  return batch.paragraphs.packing.tokens();
}

Loss SequenceTask::training_loss(const at::Tensor& logits, const at::Tensor& labels) const {
  return problem_loss(problem_, logits, labels);
}

at::Tensor SequenceTask::logits_of(Split split, Rows rows) {
  const DocumentBatch batch = DocumentBatch::pack(records_.at(split).items().pick(rows));
  const auto forward = [&](const auto& model) { return model->forward(input_for(*model, batch)); };
  return require_finite(std::visit(forward, model_)).to(at::kCPU, at::kDouble);
}

at::Tensor SequenceTask::validation_logits(EvaluationPass& pass) {
  std::vector<at::Tensor> batches{at::empty({0, std::ssize(classes())}, at::kDouble)};
  pass.each_batch("records", size(Split::validation),
                  [&](Rows rows) { batches.push_back(logits_of(Split::validation, rows)); });
  return pass.processes().gather(at::cat(batches));
}

std::vector<std::string> SequenceTask::predictions(Rows rows) {
  std::vector<std::string> lines;
  for (const at::Tensor& logits : logits_of(Split::test, rows).unbind()) {
    lines.push_back(prediction(logits).dump());
  }
  return lines;
}

void SequenceTask::save(const std::filesystem::path& folder) {
  std::visit([&](const auto& model) { model->save_pretrained(folder); }, model_);
  tokenizer_.save_pretrained(
      folder, settings_.hierarchical ? settings_.max_seg_length : settings_.max_seq_length);
  save_settings(folder, settings_, settings_.hierarchical ? own_options() : OptionNames());
}

std::vector<double> SequenceTask::values_of(const at::Tensor& logits) {
  const at::Tensor dense = logits.contiguous();
  return {dense.const_data_ptr<double>(), dense.const_data_ptr<double>() + dense.numel()};
}

std::string problem_type_of(const Config& config) {
  if (!config.architecture().ends_with("ForSequenceClassification")) return "";
  // Unless stated, as Transformers infers it, short of seeing the labels.
  return config.text("problem_type",
                     outputs_in_config(config) == 1 ? "regression" : "single_label_classification");
}

}  // namespace mezzo::tasks
