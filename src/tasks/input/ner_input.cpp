#include "tasks/input/ner_input.h"

#include <algorithm>
#include <format>
#include <span>
#include <utility>

#include "base/fail.h"
#include "io/text/labels/unlabelled.h"
#include "mezzo/core/log.h"
#include "tasks/labels/tagged_text.h"

namespace mezzo::tasks {
namespace {

constexpr size_t kSplitSentences = Tally::kOwn;

std::vector<std::string> words_to_tag(const TaggedSentence& sentence, Split split) {
  return split == Split::test ? TaggedText(sentence).words() : sentence.words;
}

void count_sentence(const std::vector<std::string>& words, int64_t line, const Windows& windows,
                    const Tokenizer& tokenizer, Tally& tally) {
  tally.add_if(kSplitSentences, windows.size() > 1);
  tally.add_if(Tally::kTruncated,
               std::ranges::any_of(windows, &Encoding::truncated, &WordWindow::text));
  auto text = words.begin();
  for (const WordWindow& window : windows) {
    for (const WordWindow::Word& word : window.words) {
      const auto ids = std::span(window.text.ids).subspan(word.position, word.pieces);
      const bool is_stand_in =
          ids.front() == tokenizer.special_tokens().unknown && tokenizer.tokenize(*text).empty();
      if (!is_stand_in) tally.add_ids(ids);
      tally.add_text(*text++, line);
    }
  }
}

}  // namespace

RecordFiles<TaggedSentence> read_tagged_files(const Options& options,
                                              const std::optional<Settings>& trained) {
  const auto without_unlabelled = [none = Unlabelled(options.unlabelled)](
                                      Records<TaggedSentence>& piece) {
    piece.unlabelled =
        static_cast<int64_t>(std::erase_if(piece.rows, [&](const TaggedSentence& sentence) {
          return !sentence.tags.empty() &&
                 std::ranges::all_of(sentence.tags, [&](auto& tag) { return none.contains(tag); });
        }));
    return std::move(piece);
  };
  return read_record_files<TaggedSentence>(
      options, trained, [&](const DataFile& file, Labels labels, const TextColumns& like) {
        return converted<TaggedSentence>(
            open_tagged_sentences(file, options.settings.columns, labels, like),
            without_unlabelled);
      });
}

FileLabels tags_of(const Options& options, const TaggedFile& file) {
  FileLabels tags{.file = file.name(),
                  .shards = file.summary().shards,
                  .form = LabelForm::tags,
                  .stated = file.summary().class_names};
  int64_t number = 0;
  file.rows().each(file.rows().size(), [&](const TaggedSentence& sentence) {
    const bool in_run = number++ < file.used();
    for (const std::string& tag : sentence.tags) tags.add(tag, sentence.line, in_run);
  });
  const Unlabelled none(options.unlabelled);
  std::erase_if(tags.uses, [&](const auto& entry) { return none.contains(entry.first); });
  return tags;
}

int64_t count_unlabelled_words(const TaggedFile& file, const LabelReading& reading) {
  int64_t words = 0;
  file.rows().each(file.used(), [&](const TaggedSentence& sentence) {
    words +=
        std::ranges::count_if(sentence.tags, [&](auto& tag) { return !reading.ids.contains(tag); });
  });
  if (const int64_t sentences = file.summary().unlabelled; sentences + words > 0) {
    log(LogLevel::info,
        std::format("{}: {} unlabelled sentences are left out, and {} words of the others",
                    file.name(), sentences, words));
  }
  return words;
}

EncodedSentences::Store sentence_store(const Tokenizer& tokenizer, const Settings& settings,
                                       Split split) {
  return EncodedSentences::one_each(
      [tokenizer, split, length = settings.max_seq_length](const TaggedSentence& sentence) {
        try {
          return split_into_windows(tokenizer, words_to_tag(sentence, split), length);
        } catch (const InputError& error) {
          fail("@max_seq_length: {}", error.what());
        }
      },
      [tokenizer, split](const TaggedSentence& sentence, const Windows& windows, Tally& tally) {
        count_sentence(words_to_tag(sentence, split), sentence.line, windows, tokenizer, tally);
      });
}

EncodedRecords::Wording sentence_wording(const Settings& settings, Split split) {
  const auto describe = [length = settings.max_seq_length, split](const Tally& tally,
                                                                  const FileSummary& file) {
    // Where no column is named, CoNLL has its usual places.
    return std::format(
        "{} sentences, {} split into windows of {} tokens, {} with a word truncated to that{}",
        tally[Tally::kRecords], tally[kSplitSentences], length, tally[Tally::kTruncated],
        describe_columns(
            {{"words", file.columns.text, "the first column"},
             {"tags", file.columns.label, split != Split::test ? "the last column" : ""}},
            file.unread));
  };
  return {describe, {"words", ""}};
}

}  // namespace mezzo::tasks
