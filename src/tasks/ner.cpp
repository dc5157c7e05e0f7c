// One tag for each word, scored by the entities that the tags form.

#include <algorithm>
#include <format>
#include <iterator>
#include <limits>
#include <map>
#include <set>
#include <span>
#include <utility>

#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "core/log.h"
#include "io/files/model_source.h"
#include "mezzo/io/records.h"
#include "mezzo/metrics/entities.h"
#include "mezzo/models/token_classifier.h"
#include "models/config.h"
#include "ops/cross_entropy.h"
#include "tasks/model_fit.h"
#include "tasks/record_files.h"
#include "tasks/registry.h"
#include "tasks/settings_file.h"
#include "tasks/tags.h"
#include "tasks/task.h"

namespace mezzo::tasks {
namespace {

using Windows = std::vector<WordWindow>;
using SentenceTags = std::vector<std::vector<std::string>>;
using TaggedFile = RecordFile<TaggedSentence>;

std::vector<std::string> tags_of(std::span<const TaggedSentence> sentences) {
  std::set<std::string> tags;
  for (const TaggedSentence& sentence : sentences) {
    tags.insert(sentence.tags.begin(), sentence.tags.end());
  }
  return sorted_labels({tags.begin(), tags.end()});
}

// Where no column is named, CoNLL has its usual places.
std::string describe_tagged_columns(const TaggedFile& file) {
  const TextColumns& columns = file.all.columns;
  const bool has_tags = file.input.split != Split::test;
  return describe_columns({{"words", columns.text, "the first column"},
                           {"tags", columns.label, has_tags ? "the last column" : ""}},
                          file.all.unread);
}

// The whole training file names the classes, however few of its sentences are used.
ClassifierOptions tagger_head(const std::string& model, const TaggedFile& first) {
  if (first.input.split != Split::train) return {.require_head = true};
  std::vector<std::string> tags = tags_of(first.all.rows);
  if (tags.size() < 2) {
    fail("{} has {}, and ner needs two or more. Is --label_column_name right?",
         first.input.path.string(), tags.empty() ? "no tags" : "only the tag '" + tags[0] + "'");
  }
  const Config config = Config::read(io::ModelSource(model).require("config.json"));
  return {.labels = classes_for_tags(std::move(tags), config.labels())};
}

// Every type of `tags` gets its scores, whether or not it occurs in these sentences.
Metrics entity_metrics(const SentenceTags& actual, const SentenceTags& predicted,
                       const TagReading& tags) {
  if (!tags.forms_entities) {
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
  for (const std::string& type : entity_types(tags.names)) add(type + "_", scores.by_type[type]);
  return results;
}

class Ner final : public Task {
 public:
  Ner(const Options& options, const std::optional<Settings>& trained,
      const std::vector<TaggedFile>& files, const ClassifierOptions& head)
      : tokenizer_(Tokenizer::from_pretrained(options.model)),
        model_(TokenClassifier::from_pretrained(options.model, head)),
        settings_(options.settings) {
    const Encoder& encoder = model_->encoder();
    check_vocabulary(options.model, tokenizer_.vocab_size(), encoder.vocab_size());
    settings_.max_seq_length = choose_max_length(options, trained, encoder.max_length());
    settings_.columns = files.front().all.columns;
    for (const TaggedFile& file : files) {
      const Split split = file.input.split;
      const TagReading tags = split == Split::test
                                  ? TagReading{}
                                  : read_tags(tags_of(file.all.rows), model_->labels(),
                                              trained || !head.require_head, file.input.path);
      sentences_[split] = encode(file, tags.ids);
      if (split != Split::validation) continue;
      validation_tags_ = tags;
      for (const TaggedSentence& sentence : file.used()) {
        std::vector<std::string>& actual = actual_.emplace_back();
        for (const std::string& tag : sentence.tags) actual.push_back(tags.names[tags.ids.at(tag)]);
      }
    }
  }

  torch::nn::Module& model() override { return *model_; }
  int64_t size(Split split) const override { return std::ssize(sentences_.at(split)); }

  int64_t truncated() const override {
    return std::ranges::count_if(sentences_.at(Split::train), has_cut_word);
  }

  int64_t length(int64_t row) const override {
    const Windows& sentence = sentences_.at(Split::train)[row];
    int64_t tokens = 0;
    for (const WordWindow& window : sentence) tokens += std::ssize(window.text.ids);
    return tokens;
  }

  int64_t backward(Rows rows, const Training& training) override {
    int64_t tokens = 0;
    const std::vector<Windows> batches = batches_of(Split::train, rows);
    for (const Windows& windows : batches) {
      const Batch batch = model_->pack(windows, settings_.label_all_tokens);
      training.amp.backward([&] { return model_->loss(batch); },
                            {.last = training.micro_batch.last && &windows == &batches.back()});
      tokens += batch.packing.tokens();
    }
    if (tokens == 0) training.amp.backward([] { return Loss{.count = 0}; });
    return tokens;
  }

  Metrics evaluate(Pass& pass) override {
    Tagging all;
    pass.each_batch("sentences", size(Split::validation),
                    [&](Rows rows) { tag(Split::validation, rows, validation_tags_.names, all); });
    all.join(pass.processes());
    const SentenceTags actual(actual_.begin(), actual_.begin() + std::ssize(all.tags));
    double words = 0;
    double correct = 0;
    for (size_t row = 0; row < actual.size(); ++row) {
      for (size_t word = 0; word < actual[row].size(); ++word) {
        ++words;
        if (actual[row][word] == all.tags[row][word]) ++correct;
      }
    }
    Metrics results = entity_metrics(actual, all.tags, validation_tags_);
    results["loss"] = all.loss / all.labels;
    results["accuracy"] = correct / words;
    return results;
  }

  std::vector<std::string> predict(Rows rows) override {
    Tagging batch;
    tag(Split::test, rows, model_->labels(), batch);
    std::vector<std::string> lines;
    lines.reserve(rows.size());
    for (const auto& tags : batch.tags) lines.push_back(nlohmann::json{{"tags", tags}}.dump());
    return lines;
  }

  void save(const std::filesystem::path& folder) const override {
    model_->save_pretrained(folder);
    tokenizer_.save_pretrained(folder);
    save_settings(folder, settings_, ner().flags);
  }

 private:
  struct Tagging {
    void join(const Processes& processes) {
      if (processes.alone()) return;
      processes.add_up(loss, labels);
      std::vector<std::string> lines;
      for (const auto& sentence : tags) lines.push_back(nlohmann::json(sentence).dump());
      tags.clear();
      for (const std::string& line : processes.gather(std::move(lines))) {
        tags.push_back(nlohmann::json::parse(line));
      }
    }

    SentenceTags tags;
    double loss = 0;  // Summed over `labels`.
    double labels = 0;
  };

  static bool has_cut_word(const Windows& sentence) {
    return std::ranges::any_of(sentence, &Encoding::truncated, &WordWindow::text);
  }

  std::vector<Windows> encode(const TaggedFile& file, const LabelIds& ids) const {
    std::vector<Windows> sentences;
    for (const TaggedSentence& sentence : file.used()) {
      std::vector<int64_t> labels;
      labels.reserve(sentence.tags.size());
      for (const std::string& tag : sentence.tags) {
        const int64_t id = ids.at(tag);  // An unseen tag has no logit.
        labels.push_back(id < std::ssize(model_->labels()) ? id : ops::kIgnoredLabel);
      }
      try {
        sentences.push_back(
            split_into_windows(tokenizer_, sentence.words, settings_.max_seq_length, labels));
      } catch (const InputError& error) {
        fail("--max_seq_length: {}", error.what());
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

  // Adds these sentences to `result`, with `names` for the classes.
  void tag(Split split, Rows rows, const std::vector<std::string>& names, Tagging& result) {
    std::vector<int64_t> classes;
    for (const Windows& windows : batches_of(split, rows)) {
      const Batch batch = model_->pack(windows, settings_.label_all_tokens);
      const at::Tensor logits = require_finite(model_->forward(batch)).cpu().to(at::kDouble);
      const Loss loss = ops::cross_entropy(logits, batch.labels);
      result.loss += loss.sum.item<double>();
      result.labels += static_cast<double>(loss.count);
      const at::Tensor best = first_pieces(logits, windows).argmax(1);
      std::copy_n(best.const_data_ptr<int64_t>(), best.numel(), std::back_inserter(classes));
    }
    auto next = classes.begin();
    for (const int64_t row : rows) {
      std::vector<std::string>& tags = result.tags.emplace_back();
      for (const WordWindow& window : sentences_.at(split)[row]) {
        for (size_t word = 0; word < window.words.size(); ++word) tags.push_back(names[*next++]);
      }
    }
  }

  Tokenizer tokenizer_;
  std::shared_ptr<TokenClassifier> model_;
  Settings settings_;
  std::map<Split, std::vector<Windows>> sentences_;
  TagReading validation_tags_;
  SentenceTags actual_;  // Of the validation file.
};

std::unique_ptr<Task> make_ner(const Options& options, const std::optional<Settings>& trained) {
  const auto files = read_record_files<TaggedSentence>(
      options, trained, [&](const InputFile& input, const TextColumns& like) {
        return read_tagged_sentences(input.path, options.settings.columns, labels_for(input.split),
                                     like);
      });
  return std::make_unique<Ner>(options, trained, files, tagger_head(options.model, files.front()));
}

}  // namespace

Job ner() {
  return {.name = "ner",
          .flags = {"--max_seq_length", "--text_column_name", "--label_column_name",
                    "--label_all_tokens"},
          .make = make_ner,
          .recognises = [](const Config& config) {
            return config.architecture().ends_with("ForTokenClassification");
          }};
}

}  // namespace mezzo::tasks
