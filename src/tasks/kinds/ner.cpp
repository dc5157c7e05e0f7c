// One tag for each word, scored by the entities that the tags form.

#include <algorithm>
#include <format>
#include <iterator>
#include <limits>
#include <map>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "io/text/labels/unlabelled.h"
#include "mezzo/core/log.h"
#include "mezzo/io/records.h"
#include "mezzo/metrics/entities.h"
#include "mezzo/models/config.h"
#include "mezzo/models/token_classifier.h"
#include "mezzo/nn/cross_entropy.h"
#include "tasks/file_task.h"
#include "tasks/input/record_files.h"
#include "tasks/labels/checkpoint_head.h"
#include "tasks/labels/loss_options.h"
#include "tasks/labels/tagged_text.h"
#include "tasks/labels/tags.h"
#include "tasks/registry.h"
#include "tasks/settings/model_fit.h"
#include "tasks/settings/settings_file.h"

namespace mezzo::tasks {
namespace {

using Windows = std::vector<WordWindow>;
using SentenceTags = std::vector<std::vector<std::string>>;
using SentenceClasses = std::vector<std::vector<int64_t>>;
using TaggedFile = RecordFile<TaggedSentence>;

// Takes out the sentences whose every word is unlabelled, and counts them.
void drop_unlabelled_sentences(TaggedFile& file, const Unlabelled& none) {
  const size_t dropped = std::erase_if(file.all.rows, [&](const TaggedSentence& sentence) {
    return !sentence.tags.empty() &&
           std::ranges::all_of(sentence.tags, [&](auto& tag) { return none.contains(tag); });
  });
  if (file.all.rows.empty()) {
    fail("{}: none of its {} sentences has a tag; it can be a @test_file for predict",
         file.input.path.string(), dropped);
  }
  file.all.unlabelled = static_cast<int64_t>(dropped);
}

// Without those that mean "none".
FileLabels tags_of(const TaggedFile& file, const Unlabelled& none) {
  FileLabels tags{.file = file.input.path.string(), .form = LabelForm::tags};
  const size_t used = file.used().size();
  for (size_t row = 0; row < file.all.rows.size(); ++row) {
    const TaggedSentence& sentence = file.all.rows[row];
    for (const std::string& tag : sentence.tags) tags.add(tag, sentence.line, row < used);
  }
  std::erase_if(tags.uses, [&](const auto& entry) { return none.contains(entry.first); });
  return tags;
}

std::vector<int64_t> joined(const SentenceClasses& sentences) {
  std::vector<int64_t> all;
  for (const std::vector<int64_t>& sentence : sentences)
    all.insert(all.end(), sentence.begin(), sentence.end());
  return all;
}

// Where no column is named, CoNLL has its usual places.
std::string describe_tagged_columns(const TaggedFile& file) {
  const TextColumns& columns = file.all.columns;
  const bool has_tags = file.input.split != Split::test;
  return describe_columns({{"words", columns.text, "the first column"},
                           {"tags", columns.label, has_tags ? "the last column" : ""}},
                          file.all.unread);
}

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
      const std::vector<TaggedFile>& files, const Classes& classes)
      : FileTask(options),
        tokenizer_(Tokenizer::from_pretrained(options.model).for_words()),
        model_(TokenClassifier::from_pretrained(
            options.model, head_for(options, ProblemType::single_label, classes.names()))),
        settings_(options.settings),
        tags_(classes.names()) {
    const Encoder& encoder = model_->encoder();
    check_vocabulary(options.model, tokenizer_.vocab_size(), encoder.vocab_size());
    settings_.max_seq_length =
        choose_max_length(options, trained, tokenizer_, encoder.max_length());
    settings_.columns = files.front().all.columns;
    if (!options.train_file.empty()) settings_.class_numbers = classes.numbers();
    for (const TaggedFile& file : files) {
      const Split split = file.input.split;
      const LabelReading reading = classes.read(tags_of(file, Unlabelled(options.unlabelled)));
      const SentenceClasses numbers = number_tags(file, reading);
      if (split == Split::test)
        texts_ = std::vector<TaggedText>(file.used().begin(), file.used().end());
      sentences_[split] = encode(file, numbers);
      if (split == Split::train) loss_ = loss_options(options, tags_, joined(numbers));
      notes_.add_sentences(file.input, file.all, tokenizer_);
      if (split != Split::validation) continue;
      tags_ = reading.names;
      actual_ = numbers;
    }
    if (options.test_file.empty() && !form_entities(tags_)) {
      log(LogLevel::warning,
          message("{}: the tags mark no entities, so precision, recall and F1 are null. If they "
                  "are numbers, entities need names: pass @class_names, such as O,B-PER,I-PER",
                  files.front().input.path.string()));
    }
  }

  torch::nn::Module& model() override { return *model_; }
  int64_t records(Split split) const override { return std::ssize(sentences_.at(split)); }

  int64_t truncated() const override {
    return std::ranges::count_if(sentences_.at(Split::train), has_cut_word);
  }

  void describe_input(Split split, Facts& facts) const override {
    facts["unlabelled_samples"] = unlabelled_.at(split).sentences;
    facts["unlabelled_words"] = unlabelled_.at(split).words;
  }

  int64_t length(int64_t row) const override {
    const Windows& sentence = sentences_.at(Split::train)[row];
    int64_t tokens = 0;
    for (const WordWindow& window : sentence) tokens += std::ssize(window.text.ids);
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
      for (size_t word = 0; word < actual_[row].size(); ++word) {
        if (actual_[row][word] == kIgnoredLabel) continue;
        actual[row].push_back(tags_[actual_[row][word]]);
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
          texts_[rows[lines.size()]].prediction(pick(tags_, sentence), scores);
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

  struct LeftOut {
    int64_t sentences = 0;
    int64_t words = 0;  // Of the other sentences.
  };

  static bool has_cut_word(const Windows& sentence) {
    return std::ranges::any_of(sentence, &Encoding::truncated, &WordWindow::text);
  }

  // For the sentences that the run uses. An unlabelled word has kIgnoredLabel, and is only context.
  SentenceClasses number_tags(const TaggedFile& file, const LabelReading& reading) {
    LeftOut& left_out = unlabelled_[file.input.split] = {.sentences = file.all.unlabelled};
    SentenceClasses numbers;
    for (const TaggedSentence& sentence : file.used()) {
      std::vector<int64_t>& own = numbers.emplace_back();
      for (const std::string& tag : sentence.tags) {
        const auto found = reading.ids.find(tag);
        own.push_back(found != reading.ids.end() ? found->second : kIgnoredLabel);
      }
      left_out.words += std::ranges::count(own, kIgnoredLabel);
    }
    if (left_out.sentences + left_out.words > 0) {
      log(LogLevel::info,
          std::format("{}: {} unlabelled sentences are left out, and {} words of the others",
                      file.input.path.string(), left_out.sentences, left_out.words));
    }
    return numbers;
  }

  std::vector<Windows> encode(const TaggedFile& file, const SentenceClasses& numbers) const {
    std::vector<Windows> sentences;
    for (const TaggedSentence& sentence : file.used()) {
      std::vector<int64_t> labels = numbers[sentences.size()];
      const auto has_no_logit = [&](int64_t id) { return id >= std::ssize(model_->labels()); };
      std::ranges::replace_if(labels, has_no_logit, kIgnoredLabel);
      try {
        sentences.push_back(split_into_windows(
            tokenizer_,
            file.input.split == Split::test ? texts_[sentences.size()].words() : sentence.words,
            settings_.max_seq_length, labels));
      } catch (const InputError& error) {
        fail("@max_seq_length: {}", error.what());
      }
    }
    log(LogLevel::info,
        std::format("{}: {} sentences, {} split into windows of {} tokens, {} with a word "
                    "truncated to that{}",
                    file.input.path.string(), sentences.size(),
                    std::ranges::count_if(sentences, [](const Windows& w) { return w.size() > 1; }),
                    settings_.max_seq_length, std::ranges::count_if(sentences, has_cut_word),
                    describe_tagged_columns(file)));
    return sentences;
  }

  // The sentences' windows, no more at a time than there are sentences, so that the batch size
  // bounds the memory even for a book without a sentence break.
  std::vector<Windows> batches_of(Split split, Rows rows) const {
    std::vector<Windows> batches;
    for (const int64_t row : rows) {
      for (const WordWindow& window : sentences_.at(split)[row]) {
        if (batches.empty() || batches.back().size() == rows.size()) batches.emplace_back();
        batches.back().push_back(window);
      }
    }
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
      for (const WordWindow& window : sentences_.at(split)[row]) {
        for (size_t word = 0; word < window.words.size(); ++word) own.push_back(*next++);
      }
    }
  }

  Tokenizer tokenizer_;
  std::shared_ptr<TokenClassifier> model_;
  Settings settings_;
  std::vector<std::string> tags_;  // The classes, and then the validation file's other tags.
  std::map<Split, std::vector<Windows>> sentences_;
  std::vector<TaggedText> texts_;  // Of the test file.
  CrossEntropyOptions loss_;
  std::map<Split, LeftOut> unlabelled_;
  SentenceClasses actual_;  // Of the validation file.
};

std::unique_ptr<FileTask> make_ner(const Options& options, const std::optional<Settings>& trained) {
  auto files = read_record_files<TaggedSentence>(
      options, trained, [&](const InputFile& input, const TextColumns& like) {
        return read_tagged_sentences(data_file(options, input.path), options.settings.columns,
                                     labels_for(input.split), like);
      });
  const Unlabelled none(options.unlabelled);
  for (TaggedFile& file : files) drop_unlabelled_sentences(file, none);
  const FileLabels first = tags_of(files.front(), none);
  if (!options.train_file.empty() && first.uses.size() < 2) {
    fail("{} has {}, and ner needs two or more. Is @label_column_name right?", first.file,
         first.uses.empty() ? "no tags" : "only the tag '" + first.uses.begin()->first + "'");
  }
  return std::make_unique<Ner>(options, trained, files, settle_classes(options, trained, first));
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
