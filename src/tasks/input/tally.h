#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mezzo/io/tokenizer.h"

namespace mezzo::tasks {

// How well a tokenizer spells one kind of text, such as a file's targets.
struct Spelling {
  int64_t tokens = 0;  // Without the special ones around a text.
  int64_t unknown = 0;
  std::u32string characters;  // Those that it lacks, ascending.
  int64_t line = 0;           // Of the first such character, or else of the first text.
};

// What is counted as a file is tokenized.
class Tally {
 public:
  // The numbers of the counts. A task names its further ones from kOwn.
  static constexpr size_t kRecords = 0;
  static constexpr size_t kTruncated = 1;
  static constexpr size_t kOwn = 2;

  struct Totals {
    std::array<int64_t, kOwn + 3> counts{};
    // Apart, since a run of unknown characters is one token: long sources would hide such targets.
    std::vector<Spelling> kinds{{}, {}};
  };

  explicit Tally(Tokenizer tokenizer);

  int64_t operator[](size_t count) const { return totals.counts.at(count); }
  void add(size_t count, int64_t more = 1) { totals.counts.at(count) += more; }
  void add_if(size_t count, bool condition) { add(count, condition ? 1 : 0); }

  // Each text comes twice: as the ids that the model gets, for the count, and as it is written, for
  // the characters.
  void add_ids(std::span<const int32_t> ids, size_t kind = 0);
  void add_text(std::string_view text, int64_t line, size_t kind = 0);

  Totals totals;

 private:
  enum class Character : std::uint8_t { untried, known, unknown };

  Character try_character(char32_t character) const;

  Tokenizer tokenizer_;
  std::vector<Character> characters_;  // By code point.
};

}  // namespace mezzo::tasks
