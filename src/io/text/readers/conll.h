#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/text/columns/column_finder.h"
#include "io/text/tables/row_splitter.h"
#include "mezzo/io/records.h"

namespace mezzo {

inline constexpr auto kWordNames =
    std::to_array<std::string_view>({"tokens", "token", "words", "word", "form"});
inline constexpr auto kSentenceNames = std::to_array<std::string_view>({"text", "sentence"});
inline constexpr auto kTagNames = std::to_array<std::string_view>(
    {"ner_tags", "ner_tag", "ner", "tags", "tag", "labels", "label", "word_labels"});

// How a file of one word a line is written.
struct ConllLayout {
  char separator = kNoSeparator;  // ' ' stands for any run of spaces, or a tab.
  bool quoted = false;            // As in CSV. Otherwise a quote is a word.
  std::optional<size_t> header;   // Its index among the lines.
  size_t width = 1;               // Of the header, or else of most lines.

  // Without the empty ones at the end.
  std::vector<std::string> cells(std::string_view line) const;
};

// Empty if the lines hold whole sentences.
std::optional<ConllLayout> detect_conll(const DataFile& file,
                                        std::span<const std::string_view> lines, const Role& words,
                                        const Role& tags);

// Gathers lines of one word each into sentences, and gives the two roles their columns.
Records<TaggedSentence> parse_conll(const DataFile& file, std::span<const std::string_view> lines,
                                    const ConllLayout& layout, Role& words, Role& tags);

// "O", or a name behind "B-", "I-" or another scheme's prefix.
bool is_entity_tag(std::string_view tag);

// A line such as "# id = 7", which no word and its columns look like.
bool is_conll_comment(std::string_view line);

}  // namespace mezzo
