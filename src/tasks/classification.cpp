// One label for each text or pair of texts.

#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <map>
#include <span>
#include <utility>

#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "mezzo/core/log.h"
#include "mezzo/io/tokenizer.h"
#include "mezzo/models/sequence_classifier.h"
#include "tasks/labels.h"
#include "tasks/metrics.h"
#include "tasks/registry.h"
#include "tasks/settings_file.h"
#include "tasks/task.h"
#include "tasks/text_input.h"

namespace mezzo::tasks {
namespace {

// One record's logits.
class Logits {
 public:
  // `outputs` is [records, classes], fp32.
  Logits(const at::Tensor& outputs, int64_t record) {
    const at::Tensor row = outputs[record].cpu().contiguous();
    values_.assign(row.const_data_ptr<float>(), row.const_data_ptr<float>() + row.numel());
  }

  const std::vector<double>& values() const { return values_; }
  int64_t best() const { return std::ranges::max_element(values_) - values_.begin(); }

  double log_probability(int64_t label) const {
    const double largest = values_[best()];
    double sum = 0;
    for (const double value : values_) sum += std::exp(value - largest);
    return values_[label] - largest - std::log(sum);
  }

 private:
  std::vector<double> values_;
};

class Examples final : public Dataset {
 public:
  // `labels` is empty for prediction.
  Examples(std::vector<Encoding> texts, std::vector<int64_t> labels)
      : texts_(std::move(texts)), labels_(std::move(labels)) {}

  int64_t size() const override { return std::ssize(texts_); }
  int64_t truncated() const override { return std::ranges::count_if(texts_, &Encoding::truncated); }

  Batch batch(std::span<const int64_t> rows) const override {
    std::vector<Encoding> texts;
    std::vector<int64_t> labels;
    for (const int64_t row : rows) {
      texts.push_back(texts_[row]);
      if (!labels_.empty()) labels.push_back(labels_[row]);
    }
    return Batch::pack(texts, labels.empty() ? at::Tensor() : at::tensor(labels));
  }

 private:
  std::vector<Encoding> texts_;
  std::vector<int64_t> labels_;
};

class ClassScorer final : public Scorer {
 public:
  void add(const Batch& batch, const at::Tensor& outputs) override {
    for (int64_t record = 0; record < outputs.size(0); ++record) {
      const Logits logits(outputs, record);
      const auto label = batch.labels[record].item<int64_t>();
      counts_.add(label, logits.best());
      if (label >= outputs.size(1)) continue;  // An unseen label has no logit.
      loss_sum_ -= logits.log_probability(label);
      ++losses_;
    }
  }

  Metrics metrics() const override {
    return {{"loss", loss_sum_ / losses_},
            {"accuracy", counts_.accuracy()},
            {"macro_f1", counts_.macro_f1()},
            {"matthews", counts_.matthews()}};
  }

 private:
  ClassCounts counts_;
  double loss_sum_ = 0;
  double losses_ = 0;
};

std::vector<std::string> labels_of(std::span<const LabelledText> rows) {
  std::vector<std::string> labels;
  labels.reserve(rows.size());
  for (const LabelledText& row : rows) labels.push_back(row.label);
  return sorted_labels(std::move(labels));
}

// The whole training file names the classes, however few of its rows are used.
ClassifierOptions head_for(const TextFiles& files) {
  const auto train = files.find(Split::train);
  if (train == files.end()) return {.require_head = true};
  std::vector<std::string> labels = labels_of(train->second.all.rows);
  if (labels.size() < 2) {
    fail(
        "{}: every row has the label '{}', and classification needs two or more. Is "
        "--label_column_name right?",
        train->second.path.string(), labels.front());
  }
  const size_t rows = train->second.all.rows.size();
  const bool few_repeat = labels.size() > 10 && 2 * labels.size() > rows;
  log(few_repeat ? LogLevel::warning : LogLevel::info,
      std::format("{}: {} classes in {} rows{}", train->second.path.string(), labels.size(), rows,
                  few_repeat ? ". Are these labels, rather than scores or ids?" : ""));
  return {.labels = std::move(labels)};
}

void check_token_types(const std::string& model, const Encoder& encoder, const TextFile& file) {
  if (!file.all.columns.text_pair.empty() &&
      nlohmann::json::parse(encoder.config_json())["type_vocab_size"] == 1) {
    fail("{} holds pairs of texts, but {} takes single ones: its type_vocab_size is 1",
         file.path.string(), model);
  }
}

class Classification final : public Task {
 public:
  Classification(const Options& options, const std::optional<Settings>& trained,
                 const TextFiles& files, const ClassifierOptions& head)
      : tokenizer_(Tokenizer::from_pretrained(options.model)),
        model_(SequenceClassifier::from_pretrained(options.model, head)) {
    const Encoder& encoder = model_->encoder();
    check_vocabulary(options.model, tokenizer_.vocab_size(), encoder.vocab_size());
    for (const auto& [split, file] : files) check_token_types(options.model, encoder, file);
    settings_ = {.task = classification().name,
                 .max_seq_length = choose_max_length(options, trained, encoder.max_length()),
                 .columns = files.begin()->second.all.columns};

    const bool named_here = trained || files.contains(Split::train);
    for (const auto& [split, file] : files) {
      records_.try_emplace(
          split, encode_texts(file, tokenizer_, settings_.max_seq_length),
          split == Split::test ? std::vector<int64_t>() : label_ids(file, named_here));
    }
  }

  torch::nn::Module& model() override { return *model_; }
  const Dataset& records(Split split) const override { return records_.at(split); }
  Loss loss(const Batch& batch) override { return model_->loss(batch); }
  at::Tensor outputs(const Batch& batch) override { return model_->forward(batch); }
  std::unique_ptr<Scorer> scorer() const override { return std::make_unique<ClassScorer>(); }

  std::vector<std::string> predictions(const at::Tensor& outputs) const override {
    std::vector<std::string> lines;
    for (int64_t record = 0; record < outputs.size(0); ++record) {
      const Logits logits(outputs, record);
      const nlohmann::json line{{"label", model_->labels()[logits.best()]},
                                {"score", std::exp(logits.log_probability(logits.best()))},
                                {"logits", logits.values()}};
      lines.push_back(line.dump());
    }
    return lines;
  }

  void save(const std::filesystem::path& folder) const override {
    model_->save_pretrained(folder);
    tokenizer_.save_pretrained(folder);
    save_settings(folder, settings_);
  }

 private:
  // `named_here`: the classes took their names from a training file, so no other reading is tried.
  std::vector<int64_t> label_ids(const TextFile& file, bool named_here) const {
    const std::vector<std::string>& classes = model_->labels();
    LabelIds ids =
        named_here ? ids_by_name(classes) : match_labels(labels_of(file.all.rows), classes);
    add_unseen_labels(ids, labels_of(file.used()), std::ssize(classes), file.path);

    std::vector<int64_t> labels;
    labels.reserve(file.used().size());
    for (const LabelledText& row : file.used()) labels.push_back(ids.at(row.label));
    return labels;
  }

  Tokenizer tokenizer_;
  std::shared_ptr<SequenceClassifier> model_;
  Settings settings_;
  std::map<Split, Examples> records_;
};

std::unique_ptr<Task> make(const Options& options, const std::optional<Settings>& trained) {
  const TextFiles files = read_text_files(options, trained);
  return std::make_unique<Classification>(options, trained, files, head_for(files));
}

// Regression and multi-label models have the same architecture, but say so in problem_type.
bool recognises(const nlohmann::json& config) {
  const auto problem = config.value("problem_type", nlohmann::json());
  const auto names = config.value("architectures", nlohmann::json());
  return (problem.is_null() || problem == "single_label_classification") && names.is_array() &&
         names.size() == 1 && names[0].is_string() &&
         names[0].get<std::string>().ends_with("ForSequenceClassification");
}

}  // namespace

Job classification() {
  return {.name = "classification", .make = make, .recognises = recognises};
}

}  // namespace mezzo::tasks
