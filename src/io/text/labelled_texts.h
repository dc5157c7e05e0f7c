#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "mezzo/io/records.h"

namespace mezzo {

// Each is a column's name in any letter case, its position counted from 1, or empty.
struct TextColumns {
  std::string text;
  std::string text_pair;
  std::string label;
};

struct LabelledText {
  std::string text;
  std::optional<std::string> text_pair;
  std::string label;  // Trimmed, and "1" for 1.0. Empty only with Labels::ignored.
  int64_t line = 0;   // Where the record starts, counted from 1.
};

struct LabelledTexts {
  std::vector<LabelledText> rows;   // In file order; never empty.
  TextColumns columns;              // The columns that were read: `like` for the next file.
  std::vector<std::string> unread;  // The other columns.
};

// Reads texts or pairs of texts, and their labels, from CSV, TSV, JSON or JSON Lines.
//
// `chosen` holds the user's column flags, which the file must satisfy. What they leave open is
// taken from `like`, the columns of the training file, where this file has them, and is otherwise
// found from the usual names or the content. Throws InputError with the file, the line and the
// cause.
LabelledTexts read_labelled_texts(const std::filesystem::path& path, const TextColumns& chosen,
                                  Labels labels, const TextColumns& like = {});

}  // namespace mezzo
