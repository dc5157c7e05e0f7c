#include <algorithm>
#include <format>
#include <span>
#include <unordered_set>

#include "base/fail.h"
#include "base/letter_case.h"
#include "io/strings/string_utils.h"
#include "io/text/labels/label_column.h"
#include "io/text/tables/cell.h"
#include "mezzo/core/log.h"

namespace mezzo {
namespace {

using ClassSet = std::vector<std::string>;

// A spreadsheet that takes "4,27" for a number saves it as 4.27.
void refuse_fractions_among_integers(Table& table, size_t column) {
  Record* fraction = nullptr;
  bool has_integers = false;
  for (Record& record : table.records) {
    const std::string cell = canonical_label(record.values[column].text);
    if (cell.find('.') == std::string::npos) {
      has_integers = has_integers || is_numeric(cell);
    } else if (!parse_number(cell)) {
      return;  // A list has such a label, so they are codes.
    } else if (!fraction) {
      fraction = &record;
    }
  }
  if (table.has_lists || !fraction || !has_integers) return;
  Cell(table, *fraction, column)
      .refuse(std::format("holds {}, which may be one label or two; write one as a list, such as "
                          "[4.27], or join two by a comma",
                          excerpt(fraction->values[column].text)));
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
std::string_view joiners_of(Table& table, size_t column) {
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
  if (holding("[") != none || holding(";|") == none) return ",";
  if (holding(",") == none) return ";|";
  Cell(table, *holding(";|"), column)
      .refuse(std::format("joins its labels by ';' or '|', or has one in a label, and line {} has "
                          "a comma; join them all by commas, or write lists such as ['a; b', 'c']",
                          holding(",")->line));
}

// `label` is from `value`. No spreadsheet has respelled a JSON string.
std::string class_in(const Value& value, std::string_view label, bool decimal_commas = false) {
  return value.is_string ? normalized_label(label) : canonical_label(label, decimal_commas);
}

// No program writes one number as both 250.0 and 250.00, so beside 250.1 they are codes.
bool are_codes(const Table& table, size_t column) {
  std::unordered_set<std::string_view> spellings;
  std::unordered_set<std::string> numbers;
  for (const Record& record : table.records) {
    const std::string& label = record.values[column].text;
    if (record.values[column].is_string || label.find('.') == std::string::npos) continue;
    if (parse_number(label).value_or(0) <= 0) continue;
    if (spellings.insert(label).second) numbers.insert(canonical_label(label));
  }
  return numbers.size() < spellings.size() && !std::ranges::all_of(numbers, is_digits);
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

std::vector<std::string> take_classes(Table& table, size_t column) {
  const bool decimal_commas = has_decimal_commas(table, column);
  const bool codes = are_codes(table, column);
  std::vector<std::string> classes;
  classes.reserve(table.records.size());
  for (Record& record : table.records) {
    if (codes) record.values[column].is_string = true;
    const std::string label =
        Cell(table, record, column).take_text("; several labels need @task=multi_label");
    classes.push_back(class_in(record.values[column], label, decimal_commas));
  }
  return classes;
}

std::vector<ClassSet> take_class_sets(Table& table, size_t column) {
  refuse_decimal_commas(table, column);
  refuse_fractions_among_integers(table, column);
  const std::string_view joiners = joiners_of(table, column);
  std::vector<ClassSet> sets;
  for (Record& record : table.records) {
    ClassSet& set = sets.emplace_back(Cell(table, record, column).take_names(joiners));
    const Value& value = record.values[column];
    for (size_t i = 0; i < set.size(); ++i) {
      set[i] = class_in(value.kind == Value::Kind::list ? value.items[i] : value, set[i]);
    }
  }
  const bool indicators = are_indicators(table, sets);
  if (indicators) {
    log(LogLevel::info, std::format("{}: the labels are a 0 or 1 for each class, so the classes "
                                    "are numbered by their positions, from 0",
                                    table.file));
  }
  for (ClassSet& set : sets) set = indicators ? positions_of_ones(set) : without_repeats(set);
  return sets;
}

}  // namespace mezzo
