#pragma once

// Readers for the records of each task. They take CSV, TSV, JSON and JSON Lines in the forms that
// docs/data.md lists, return at least one record, in file order, and throw InputError with the
// file, the line and the cause. A record's `line` is where it starts, counted from 1.

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace mezzo {

/// Whether a reader takes the answers too. A file for prediction need not have them.
enum class Labels : std::uint8_t { required, ignored };

/// A text, and what a model should write for it.
struct Translation {
  std::string source;
  std::vector<std::string> targets;  ///< The references. Empty only with Labels::ignored.
  int64_t line = 0;
};

/// Each is a name in any letter case or a position counted from 1. Empty means `source` and
/// `target`, or other usual names that leave no doubt.
struct TranslationFields {
  std::string source;
  std::string target;
};

/// Reads two fields, flat or under `translation`; the target may be a list of references. With
/// Labels::ignored, the file may also be plain lines.
std::vector<Translation> read_translations(const std::filesystem::path& path,
                                           const TranslationFields& fields = {},
                                           Labels labels = Labels::required);

}  // namespace mezzo
