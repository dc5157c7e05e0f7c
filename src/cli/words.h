#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// The spelling rules of Transformers' argument parser.
namespace mezzo::cli {

struct Flag {
  std::string name;  // With underscores, and its leading dashes: "--max_steps".
  std::vector<std::string> values;
};

// Gives each flag the words up to the next one, and its own name if it has an alias. Keeps the
// last of a repeated flag. Throws InputError if a word comes before any flag.
std::vector<Flag> group_flags(std::span<const std::string> words);

// True, yes, t, y or 1, and their opposites, in any letter case.
std::optional<bool> parse_boolean(std::string_view word);

// True for a flag on its own. Empty if anything but one such word follows it.
std::optional<bool> switch_value(const Flag& flag);

// The one that `word` is a misspelling or a part of, if any. `names` is not empty.
std::optional<std::string> nearest(std::string_view word, std::span<const std::string> names);

}  // namespace mezzo::cli
