#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "mezzo/core/encoding.h"
#include "mezzo/io/records.h"
#include "mezzo/io/tokenizer.h"
#include "tasks/settings/options.h"

namespace mezzo::tasks {

// What a tokenizer could not spell.
struct Unknown {
  int64_t tokens = 0;
  std::u32string characters;  // Each once.
};

// Counts that in one kind of text of one file, such as its targets. Takes each text twice: as the
// ids that the model gets, for the count, and as it is written, for the characters.
class UnknownCounter {
 public:
  explicit UnknownCounter(const Tokenizer& tokenizer);

  void add_ids(std::span<const int32_t> ids);
  void add_text(std::string_view text, int64_t line);

  // Throws InputError if over a fifth of the tokens are unknown, and otherwise logs any that are.
  Unknown judge(const std::filesystem::path& file, std::string_view kind) const;

 private:
  const Tokenizer& tokenizer_;
  Unknown unknown_;
  int64_t tokens_ = 0;       // Without the special ones around a text.
  int64_t line_ = 0;         // Of the first unknown character, or else of the first text.
  std::vector<bool> tried_;  // By code point.
};

// What a task's files add to its results and its predictions.
class InputNotes {
 public:
  // Takes the lines and ids of the first `used` records, if `split` is the one to predict.
  template <class Row>
  void add_records(Split split, const Records<Row>& records, size_t used) {
    if (split != Split::test) return;
    for (size_t row = 0; row < used; ++row) {
      places_.push_back(
          {records.rows[row].line, records.ids.empty() ? RecordId{} : records.ids[row]});
    }
  }

  // `kind` names the texts in messages: "sources". Throws as UnknownCounter::judge does.
  void add_unknown(Split split, const std::filesystem::path& file, std::string_view kind,
                   const UnknownCounter& counter);

  // Both of the above, for the records that a run uses.
  void add_sentences(const InputFile& file, const Records<TaggedSentence>& records,
                     const Tokenizer& tokenizer);
  // `targets` is empty for prediction.
  void add_translations(Split split, const std::filesystem::path& file,
                        const Records<Translation>& records, std::span<const Encoding> sources,
                        std::span<const Encoding> targets, const Tokenizer& tokenizer);

  // Adds `unknown_tokens` and `unknown_characters` to a JSON object, if the file has any.
  void describe(Split split, Facts& facts) const;

  // `prediction`, a JSON object with at least one key, led by the `line` and any `id` of that test
  // record.
  std::string identify(int64_t row, std::string_view prediction) const;

 private:
  struct Place {
    int64_t line = 0;
    RecordId id;
  };

  std::vector<Place> places_;
  std::map<Split, Unknown> unknown_;
};

}  // namespace mezzo::tasks
