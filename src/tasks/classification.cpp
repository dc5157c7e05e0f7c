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

struct ClassExamples {
  std::vector<Encoding> texts;
  std::vector<int64_t> labels;  // Empty for prediction.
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
      records_[split].texts = encode_texts(file, tokenizer_, settings_.max_seq_length);
      if (split != Split::test) records_[split].labels = label_ids(file, named_here);
    }
  }

  torch::nn::Module& model() override { return *model_; }
  int64_t size(Split split) const override { return std::ssize(records_.at(split).texts); }

  int64_t truncated() const override {
    return std::ranges::count_if(records_.at(Split::train).texts, &Encoding::truncated);
  }

  int64_t backward(Rows rows, const Training& training) override {
    const auto& [texts, labels] = records_.at(Split::train);
    const Batch batch = Batch::pack(pick(texts, rows), at::tensor(pick(labels, rows)));
    training.amp.backward([&] { return model_->loss(batch); });
    return batch.packing.tokens();
  }

  Metrics evaluate(Pass& pass) override {
    ClassCounts counts;
    double loss_sum = 0;
    double losses = 0;
    pass.each_batch("records", size(Split::validation), [&](Rows rows) {
      const at::Tensor outputs = outputs_for(Split::validation, rows);
      for (int64_t record = 0; record < outputs.size(0); ++record) {
        const Logits logits(outputs, record);
        const int64_t label = records_.at(Split::validation).labels[rows[record]];
        counts.add(label, logits.best());
        if (label >= outputs.size(1)) continue;  // An unseen label has no logit.
        loss_sum -= logits.log_probability(label);
        ++losses;
      }
    });
    return {{"loss", loss_sum / losses},
            {"accuracy", counts.accuracy()},
            {"macro_f1", counts.macro_f1()},
            {"matthews", counts.matthews()}};
  }

  std::vector<std::string> predict(Rows rows) override {
    const at::Tensor outputs = outputs_for(Split::test, rows);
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
    save_settings(folder, settings_, classification().flags);
  }

 private:
  at::Tensor outputs_for(Split split, Rows rows) {
    return require_finite(model_->forward(Batch::pack(pick(records_.at(split).texts, rows))));
  }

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
  std::map<Split, ClassExamples> records_;
};

std::unique_ptr<Task> make_classification(const Options& options,
                                          const std::optional<Settings>& trained) {
  const TextFiles files = read_text_files(options, trained);
  return std::make_unique<Classification>(options, trained, files, head_for(files));
}

// Regression and multi-label models have the same architecture, but say so in problem_type.
bool is_classifier(const nlohmann::json& config) {
  const auto problem = config.value("problem_type", nlohmann::json());
  return (problem.is_null() || problem == "single_label_classification") &&
         architecture_of(config).ends_with("ForSequenceClassification");
}

}  // namespace

Job classification() {
  return {.name = "classification",
          .flags = {"--max_seq_length", "--text_column_name", "--text_pair_column_name",
                    "--label_column_name"},
          .make = make_classification,
          .recognises = is_classifier};
}

}  // namespace mezzo::tasks
