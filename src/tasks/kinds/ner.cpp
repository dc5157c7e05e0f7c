// One tag for each word, scored by the entities that the tags form.

#include <algorithm>
#include <format>
#include <iterator>
#include <limits>
#include <map>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "mezzo/core/log.h"
#include "mezzo/io/records.h"
#include "mezzo/metrics/entities.h"
#include "mezzo/models/config.h"
#include "mezzo/models/token_classifier.h"
#include "mezzo/nn/cross_entropy.h"
#include "tasks/file_task.h"
#include "tasks/input/ner_input.h"
#include "tasks/labels/checkpoint_head.h"
#include "tasks/labels/loss_options.h"
#include "tasks/labels/tagged_text.h"
#include "tasks/labels/tags.h"
#include "tasks/registry.h"
#include "tasks/settings/model_fit.h"
#include "tasks/settings/settings_file.h"

namespace mezzo::tasks {
namespace {

using SentenceTags = std::vector<std::vector<std::string>>;
using SentenceClasses = std::vector<std::vector<int64_t>>;

// Every type of `tags` gets its scores, whether or not it occurs in these sentences.
Metrics entity_metrics(const SentenceTags& actual, const SentenceTags& predicted,
                       const std::vector<std::string>& tags) {
  if (!form_entities(tags)) {
    constexpr double kUndefined = std::numeric_limits<double>::quiet_NaN();
    return {{"precision", kUndefined}, {"recall", kUndefined}, {"f1", kUndefined}};
  }
  Metrics results;
  const auto add = [&](const std::string& prefix, const metrics::MatchScores& scores) {
    results[prefix + "precision"] = scores.precision;
    results[prefix + "recall"] = scores.recall;
    results[prefix + "f1"] = scores.f1;
  };
  metrics::EntityScores scores = metrics::entities(actual, predicted);
  add("", scores.overall);
  for (const std::string& type : entity_types(tags)) add(type + "_", scores.by_type[type]);
  return results;
}

class Ner final : public FileTask {
 public:
  Ner(const Options& options, const std::optional<Settings>& trained,
      const RecordFiles<TaggedSentence>& files, const FileLabels& first, const Classes& classes)
      : tokenizer_(Tokenizer::from_pretrained(options.model).for_words()),
        model_(TokenClassifier::from_pretrained(
            options.model, head_for(options, ProblemType::single_label, classes.names()))),
        settings_(options.settings),
        tags_(classes.names()) {
    const Encoder& encoder = model_->encoder();
    check_vocabulary(options.model, tokenizer_.vocab_size(), encoder.vocab_size());
    settings_.max_seq_length =
        choose_max_length(options, trained, tokenizer_, encoder.max_length());
    settings_.columns = files.begin()->second.summary().columns;
    if (!options.train_file.empty()) settings_.class_numbers = classes.numbers();
    for (const auto& [split, file] : files) {
      if (split != Split::test) {
        const FileLabels tags = split == files.begin()->first ? first : tags_of(options, file);
        const LabelReading& reading = readings_[split] = classes.read(tags);
        unlabelled_words_[split] = count_unlabelled_words(file, reading);
        if (split == Split::train) loss_ = loss_options(options, tags, reading);
        if (split == Split::validation) tags_ = reading.names;
      }
      use_records(split, sentences_
                             .try_emplace(split, file, tokenizer_, settings_,
                                          sentence_store(tokenizer_, settings_, split),
                                          sentence_wording(settings_, split))
                             .first->second);
    }
    if (!readings_.empty() && !form_entities(tags_)) {
      log(LogLevel::warning,
          message("{}: the tags mark no entities, so precision, recall and F1 are null. If they "
                  "are numbers, entities need names: pass @class_names, such as O,B-PER,I-PER",
                  first.file));
    }
  }

  torch::nn::Module& model() override { return *model_; }

  void describe_input(Split split, Facts& facts) const override {
    facts["unlabelled_samples"] = sentences_.at(split).file().summary().unlabelled;
    facts["unlabelled_words"] = split == Split::test ? 0 : unlabelled_words_.at(split);
  }

  int64_t length(int64_t row) const override {
    int64_t tokens = 0;
    for (const WordWindow& window : sentences_.at(Split::train).items()[row])
      tokens += std::ssize(window.text.ids);
    return tokens;
  }

  int64_t backward(Rows rows, const TrainingContext& training) override {
    int64_t tokens = 0;
    const std::vector<Windows> batches = batches_of(Split::train, rows);
    for (const Windows& windows : batches) {
      const Batch batch = model_->pack(windows, settings_.label_all_tokens);
      training.amp.backward(
          [&] { return cross_entropy(model_->forward(batch), batch.labels, loss_); },
          {.last = training.micro_batch.last && &windows == &batches.back()});
      tokens += batch.packing.tokens();
    }
    if (tokens == 0) training.amp.backward([] { return Loss{.count = 0}; });
    return tokens;
  }

  Metrics evaluate(EvaluationPass& pass) override {
    Tagging all;
    pass.each_batch("sentences", size(Split::validation),
                    [&](Rows rows) { tag(Split::validation, rows, all); });
    all.join(pass.processes());
    // As in Transformers' run_ner.py, the words around an unlabelled one become neighbours.
    SentenceTags actual(all.classes.size());
    SentenceTags predicted(all.classes.size());
    double words = 0;
    double correct = 0;
    for (size_t row = 0; row < actual.size(); ++row) {
      const std::vector<int64_t> ids = ids_of(Split::validation, static_cast<int64_t>(row));
      for (size_t word = 0; word < ids.size(); ++word) {
        if (ids[word] == kIgnoredLabel) continue;
        actual[row].push_back(tags_[ids[word]]);
        predicted[row].push_back(tags_[all.classes[row][word]]);
        ++words;
        if (actual[row].back() == predicted[row].back()) ++correct;
      }
    }
    Metrics results = entity_metrics(actual, predicted, tags_);
    results["loss"] = all.loss / all.labels;
    results["accuracy"] = correct / words;
    return results;
  }

  std::vector<std::string> predictions(Rows rows) override {
    Tagging batch;
    tag(Split::test, rows, batch);
    std::vector<std::string> lines;
    lines.reserve(rows.size());
    const bool has_entities = form_entities(tags_);
    std::span<const double> scores = batch.scores;
    for (const std::vector<int64_t>& sentence : batch.classes) {
      nlohmann::ordered_json found =
          TaggedText(sentences_.at(Split::test).rows()[rows[lines.size()]])
              .prediction(pick(tags_, sentence), scores);
      if (!has_entities) found["entities"].clear();
      lines.push_back(found.dump());
      scores = scores.subspan(sentence.size());
    }
    return lines;
  }

  void save(const std::filesystem::path& folder) override {
    model_->save_pretrained(folder);
    tokenizer_.save_pretrained(folder, settings_.max_seq_length);
    save_settings(folder, settings_, ner().options);
  }

 private:
  struct Tagging {
    void join(const Processes& processes) {
      if (processes.alone()) return;
      processes.add_up(loss, labels);
      std::vector<std::string> lines;
      for (const auto& sentence : classes) lines.push_back(nlohmann::json(sentence).dump());
      classes.clear();
      for (const std::string& line : processes.gather(std::move(lines))) {
        classes.push_back(nlohmann::json::parse(line));
      }
    }

    SentenceClasses classes;
    std::vector<double> scores;  // The probability of each of them.
    double loss = 0;             // Summed over `labels`.
    double labels = 0;
  };

  // For each word. An unlabelled one has kIgnoredLabel, and is only context.
  std::vector<int64_t> ids_of(Split split, int64_t row) const {
    const std::map<std::string, int64_t>& known = readings_.at(split).ids;
    std::vector<int64_t> ids;
    for (const std::string& tag : sentences_.at(split).rows()[row].tags) {
      const auto found = known.find(tag);
      ids.push_back(found != known.end() ? found->second : kIgnoredLabel);
    }
    return ids;
  }

  void label_words(Split split, int64_t row, Windows& sentence) const {
    const std::vector<int64_t> ids = ids_of(split, row);
    auto id = ids.begin();
    for (WordWindow& window : sentence) {
      for (WordWindow::Word& word : window.words) {
        const bool has_logit = *id < std::ssize(model_->labels());
        word.label = has_logit ? *id : kIgnoredLabel;
        ++id;
      }
    }
  }

  // The sentences' windows, no more at a time than there are sentences, so that the batch size
  // bounds the memory even for a book without a sentence break.
  std::vector<Windows> batches_of(Split split, Rows rows) const {
    std::vector<Windows> batches;
    std::vector<Windows> sentences = sentences_.at(split).items().pick(rows);
    for (size_t i = 0; i < rows.size(); ++i) {
      if (split != Split::test) label_words(split, rows[i], sentences[i]);
      for (WordWindow& window : sentences[i]) {
        if (batches.empty() || batches.back().size() == rows.size()) batches.emplace_back();
        batches.back().push_back(std::move(window));
      }
    }
    sentences_.at(split).rows().file().release();
    return batches;
  }

  // Adds these sentences to `result`.
  void tag(Split split, Rows rows, Tagging& result) {
    std::vector<int64_t> classes;
    for (const Windows& windows : batches_of(split, rows)) {
      const Batch batch = model_->pack(windows, settings_.label_all_tokens);
      const at::Tensor logits = require_finite(model_->forward(batch)).cpu().to(at::kDouble);
      const Loss loss = cross_entropy(logits, batch.labels);
      result.loss += loss.sum.item<double>();
      result.labels += static_cast<double>(loss.count);
      const auto [score, best] = first_pieces(logits, windows).softmax(1).max(1);
      std::copy_n(score.const_data_ptr<double>(), score.numel(), std::back_inserter(result.scores));
      std::copy_n(best.const_data_ptr<int64_t>(), best.numel(), std::back_inserter(classes));
    }
    auto next = classes.begin();
    for (const int64_t row : rows) {
      std::vector<int64_t>& own = result.classes.emplace_back();
      for (const WordWindow& window : sentences_.at(split).items()[row]) {
        for (size_t word = 0; word < window.words.size(); ++word) own.push_back(*next++);
      }
    }
  }

  Tokenizer tokenizer_;
  std::shared_ptr<TokenClassifier> model_;
  Settings settings_;
  std::vector<std::string> tags_;  // The classes, and then the validation file's other tags.
  EncodedFiles<TaggedSentence, Windows> sentences_;
  std::map<Split, LabelReading> readings_;
  std::map<Split, int64_t> unlabelled_words_;
  CrossEntropyOptions loss_;
};

std::unique_ptr<FileTask> make_ner(const Options& options, const std::optional<Settings>& trained) {
  const RecordFiles<TaggedSentence> files = read_tagged_files(options, trained);
  const FileLabels first = tags_of(options, files.begin()->second);
  if (!options.train_file.empty() && first.uses.size() < 2) {
    fail("{} has {}, and ner needs two or more. Is @label_column_name right?", first.file,
         first.uses.empty() ? "no tags" : "only the tag '" + first.uses.begin()->first + "'");
  }
  return std::make_unique<Ner>(options, trained, files, first,
                               settle_classes(options, trained, first));
}

}  // namespace

TaskKind ner() {
  return {.name = "ner",
          .options = {"max_seq_length", "text_column_name", "label_column_name", "label_all_tokens",
                      "class_names", "unlabelled", "new_head", "class_weights",
                      "label_smoothing_factor"},
          .make = make_ner,
          .recognises = [](const Config& config) {
            return config.architecture().ends_with("ForTokenClassification");
          }};
}

}  // namespace mezzo::tasks
