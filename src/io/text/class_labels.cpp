#include <algorithm>
#include <cmath>
#include <format>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "core/fail.h"
#include "core/letter_case.h"
#include "io/text/cell.h"
#include "io/text/column_finder.h"
#include "io/text/label_column.h"
#include "io/text/string_utils.h"

namespace mezzo {
namespace {

using ClassSet = std::vector<std::string>;

struct Mention {
  std::string_view label;
  int64_t line = 0;
};

// "NaN" or "#N/A" among numbers would otherwise become a class unnoticed.
void warn_of_words_among_numbers(const std::string& file, std::span<const Mention> mentions) {
  const auto is_word = [](const Mention& mention) { return !parse_number(mention.label); };
  const size_t words = std::ranges::count_if(mentions, is_word);
  if (words == 0 || 2 * words >= mentions.size()) return;
  const Mention& first = *std::ranges::find_if(mentions, is_word);
  warn_at(file, first.line,
          std::format("the label {} counts as a class, although most labels are numbers ({} of {} "
                      "are not)",
                      excerpt(first.label), words, mentions.size()));
}

void warn_of_labels_in_two_cases(const std::string& file, std::span<const Mention> mentions) {
  std::unordered_map<std::string, std::string_view> spellings;
  for (const auto& [label, line] : mentions) {
    const std::string_view first = spellings.try_emplace(ascii_lower(label), label).first->second;
    if (first != label) {
      warn_at(
          file, line,
          std::format("the labels {} and {} count as two classes", excerpt(first), excerpt(label)));
      return;
    }
  }
}

// A spreadsheet that takes "4,27" for a number saves it as 4.27.
void warn_of_fractions_among_integers(const std::string& file, std::span<const Mention> mentions) {
  const auto is_integer = [](const Mention& mention) { return is_digits(mention.label); };
  const auto fraction = std::ranges::find_if(mentions, [](const Mention& mention) {
    return mention.label.find('.') != std::string_view::npos && parse_number(mention.label);
  });
  if (fraction != mentions.end() && std::ranges::any_of(mentions, is_integer)) {
    warn_at(file, fraction->line,
            std::format("the label {} counts as one class; if it is two, join them by a comma",
                        excerpt(fraction->label)));
  }
}

// A comma is a decimal one only if it always is: beside "0,1", the label "1,0" is a list.
bool has_decimal_commas(const Table& table, size_t column) {
  return std::ranges::all_of(table.records, [&](const Record& record) {
    const std::string_view label = trim(record.values[column].text);
    return label.find(',') == std::string_view::npos || label.ends_with(",0") ||
           label.ends_with(",00");
  });
}

// If every cell reads like "3,0", each is as likely one label as two.
void refuse_decimal_commas(Table& table, size_t column) {
  Record* first = nullptr;
  for (Record& record : table.records) {
    const std::string& cell = record.values[column].text;
    if (cell.empty()) continue;
    if (cell.find(',') == std::string::npos || !is_digits(canonical_label(cell, true))) return;
    if (!first) first = &record;
  }
  if (!first) return;
  Cell(table, *first, column)
      .refuse(std::format("holds {}, which may be one label with a decimal comma or two labels; "
                          "write whole numbers, or lists such as [1, 0]",
                          excerpt(first->values[column].text)));
}

// Commas, unless the column has none. Spaces too between numbers, which is how NumPy writes them.
std::string_view joiners_of(const Table& table, size_t column) {
  const auto first_with = [&](auto&& test) {
    return std::ranges::find_if(table.records, [&](const Record& record) {
      return test(std::string_view(record.values[column].text));
    });
  };
  const auto holding = [&](std::string_view characters) {
    return first_with([&](auto cell) { return cell.find_first_of(characters) != cell.npos; });
  };
  const auto none = table.records.end();
  const auto is_wordy = [](auto cell) {
    return cell.find_first_not_of("0123456789.,[] \n") != cell.npos;
  };
  if (first_with(is_wordy) == none) return ", \n";
  if (holding(",") != none || holding("[") != none || holding(";|") == none) return ",";
  warn_at(table.file, holding(";|")->line,
          "no labels are joined by commas, so they are split at ';' and '|'");
  return ";|";
}

bool is_one(std::string_view entry) {
  return entry == "1" || ascii_lower(entry) == "true";
}

// As ids, [0, 1, 0] would name a class twice, and [0, 1] and [1, 0] the same two classes.
bool are_indicators(const Table& table, std::span<const ClassSet> sets) {
  const auto is_bit = [](const std::string& entry) {
    return is_one(entry) || entry == "0" || ascii_lower(entry) == "false";
  };
  const auto all_bits = [&](const ClassSet& set) { return std::ranges::all_of(set, is_bit); };
  if (!std::ranges::all_of(sets, all_bits)) return false;
  const auto repeats = [](const ClassSet& set) {
    return set.size() > 2 || (set.size() == 2 && set.front() == set.back());
  };
  const size_t size = sets.front().size();
  const auto other = std::ranges::find_if(sets, [&](auto& set) { return set.size() != size; });
  if (std::ranges::none_of(sets, repeats)) {
    return size == 2 && other == sets.end() &&
           std::ranges::count(sets, sets.front()) < std::ssize(sets);
  }
  if (other != sets.end()) {
    fail("{}:{}: the labels are lists of 0 and 1, but this one has {} entries and the first has {}",
         table.file, table.records[other - sets.begin()].line, other->size(), size);
  }
  return true;
}

ClassSet positions_of_ones(const ClassSet& indicators) {
  ClassSet positions;
  for (size_t i = 0; i < indicators.size(); ++i) {
    if (is_one(indicators[i])) positions.push_back(std::to_string(i));
  }
  return positions;
}

ClassSet without_repeats(const ClassSet& set) {
  std::unordered_set<std::string_view> seen;
  ClassSet distinct;
  for (const std::string& label : set) {
    if (!label.empty() && seen.insert(label).second) distinct.push_back(label);
  }
  return distinct;
}

}  // namespace

std::string canonical_label(std::string_view label, bool decimal_commas) {
  constexpr double kLargestExactInteger = 0x1p53;
  label = trim(label);
  std::string number(label);
  if (decimal_commas) std::ranges::replace(number, ',', '.');
  const std::optional<double> value = parse_number(number);
  if (!value || number.find_first_of(".+-") == std::string::npos || *value != std::trunc(*value) ||
      std::abs(*value) > kLargestExactInteger) {
    return std::string(label);
  }
  return std::to_string(static_cast<int64_t>(*value));
}

std::vector<std::string> take_classes(Table& table, size_t column) {
  const bool decimal_commas = has_decimal_commas(table, column);
  std::vector<std::string> classes;
  classes.reserve(table.records.size());  // The mentions point into it.
  std::vector<Mention> mentions;
  for (Record& record : table.records) {
    const std::string label =
        Cell(table, record, column).take_text("; several labels need --task multi_label");
    classes.push_back(canonical_label(label, decimal_commas));
    if (classes.back().empty()) {
      fail("{}:{}: the label (column {}) is empty; fill it in or remove the record", table.file,
           record.line, excerpt(column_reference(table, column)));
    }
    mentions.push_back({classes.back(), record.line});
  }
  warn_of_words_among_numbers(table.file, mentions);
  warn_of_labels_in_two_cases(table.file, mentions);
  return classes;
}

std::vector<ClassSet> take_class_sets(Table& table, size_t column) {
  refuse_decimal_commas(table, column);
  const std::string_view joiners = joiners_of(table, column);
  std::vector<ClassSet> sets;
  for (Record& record : table.records) {
    sets.push_back(Cell(table, record, column).take_names(joiners));
    for (std::string& label : sets.back()) label = canonical_label(label);
  }
  const bool indicators = are_indicators(table, sets);
  if (indicators) {
    warn_at(table.file, table.records.front().line,
            "the labels are read as a 0 or 1 for each class, and the classes are named by their "
            "positions, counted from 0");
  }
  std::vector<Mention> mentions;
  for (size_t i = 0; i < sets.size(); ++i) {
    sets[i] = indicators ? positions_of_ones(sets[i]) : without_repeats(sets[i]);
    for (const std::string& label : sets[i]) mentions.push_back({label, table.records[i].line});
  }
  warn_of_words_among_numbers(table.file, mentions);
  warn_of_labels_in_two_cases(table.file, mentions);
  warn_of_fractions_among_integers(table.file, mentions);
  return sets;
}

}  // namespace mezzo
