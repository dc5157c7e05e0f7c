#include "io/text/labels/stated_classes.h"

#include <algorithm>
#include <format>
#include <optional>
#include <ranges>
#include <utility>

#include "base/fail.h"
#include "base/letter_case.h"
#include "io/strings/label_spelling.h"
#include "io/strings/string_utils.h"
#include "io/text/labels/unlabelled.h"
#include "io/text/tables/cell.h"

namespace mezzo {
namespace {

std::optional<bool> bit_in(const Value& value) {
  const std::string word = ascii_lower(canonical_label(value.text, /*decimal_commas=*/true));
  if (word == "1" || word == "true") return true;
  return word == "0" || word == "false" ? std::optional(false) : std::nullopt;
}

// A few other cells are faults to name, and no sign of another kind of column. -1 marks rows that
// have no labels, which may be most.
bool holds_bits(const Table& table, size_t column) {
  const auto fits = [&](const Record& record) {
    return bit_in(record.values[column]) || record.values[column].text == "-1";
  };
  return 2 * std::ranges::count_if(table.records, fits) > std::ssize(table.records);
}

// Rows 0, 1, 2 and so on, as pandas numbers them.
bool is_row_number(const std::string& name) {
  return name.empty() || name.starts_with("Unnamed: ") || name.starts_with("__index") ||
         is_id_name(name);
}

}  // namespace

std::vector<std::string> name_classes(Table& table, size_t column, const DataFile& file) {
  const auto stated = table.classes.find(table.names[column]);
  if (stated == table.classes.end()) return {};
  const std::vector<std::string>& names = stated->second;
  const auto is_chosen = [&](const std::string& name) {
    return std::ranges::count(file.class_names, name) > 0;
  };
  const bool renames = file.class_names.empty() || std::ranges::all_of(names, is_chosen);
  const Unlabelled none(file.unlabelled);
  for (Record& record : table.records) {
    Value& cell = record.values[column];
    for (Value& label :
         cell.kind == Value::Kind::list ? std::span(cell.items) : std::span(&cell, 1)) {
      const std::optional<double> number =
          label.is_string ? std::nullopt : parse_number(label.text);
      if (!number) continue;
      if (*number == -1 || none.contains(label.text)) {
        label.text = Unlabelled::kAlways;
      } else if (!is_digits(canonical_label(label.text)) ||
                 *number >= static_cast<double>(names.size())) {
        Cell(table, record, column)
            .refuse(std::format("holds {}, but the file names only {} classes, from 0",
                                excerpt(label.text), names.size()));
      } else if (renames) {
        label.text = names[static_cast<size_t>(*number)];
        label.is_string = true;
      }
    }
  }
  return renames ? names : std::vector<std::string>();
}

std::vector<size_t> class_columns(const Table& table, std::string_view chosen, Names usual) {
  const auto named = [&](std::string_view wanted) {
    return std::ranges::find_if(table.names,
                                [&](auto& name) { return same_column_name(name, wanted); });
  };
  std::vector<size_t> columns;
  if (chosen.find(',') != std::string_view::npos && named(chosen) == table.names.end()) {
    for (const std::string_view name : split(chosen, ",")) {
      columns.push_back(named(name) - table.names.begin());
      if (columns.back() == table.names.size())
        fail("{}: there is no column {}", table.file, excerpt(name));
    }
    return columns;
  }
  const auto is_there = [&](std::string_view name) { return named(name) != table.names.end(); };
  if (!chosen.empty() || std::ranges::any_of(usual, is_there)) return {};
  for (size_t column = 0; column < table.names.size(); ++column) {
    if (!is_row_number(table.names[column]) && holds_bits(table, column)) columns.push_back(column);
  }
  return columns.size() > 1 ? columns : std::vector<size_t>();
}

void join_class_columns(Table& table, const std::vector<size_t>& columns) {
  const auto without_columns = [&](auto& all) {
    size_t column = 0;
    std::remove_reference_t<decltype(all)> others;
    for (auto& one : all) {
      if (std::ranges::count(columns, column++) == 0) others.push_back(std::move(one));
    }
    all = std::move(others);
  };
  for (Record& record : table.records) {
    Value labels{.kind = Value::Kind::list, .line = record.line};
    const auto lacks_label = [&](size_t column) { return record.values[column].text == "-1"; };
    const bool is_unlabelled = std::ranges::all_of(columns, lacks_label);
    if (is_unlabelled)
      labels = {.kind = Value::Kind::text, .text = std::string(Unlabelled::kAlways)};
    for (const size_t column : is_unlabelled ? std::span<const size_t>() : columns) {
      const std::optional<bool> bit = bit_in(record.values[column]);
      if (!bit) {
        Cell(table, record, column)
            .refuse(std::format("holds {}, but as the column of a class it needs 0 or 1. Correct "
                                "it, or list the classes' columns in {}",
                                excerpt(record.values[column].text),
                                message("@label_column_name=A,B")));
      }
      if (*bit)
        labels.items.push_back(
            {.kind = Value::Kind::text, .is_string = true, .text = table.names[column]});
    }
    without_columns(record.values);
    record.values.push_back(std::move(labels));
  }
  without_columns(table.names);
  table.names.emplace_back(kJoinedClasses);
}

}  // namespace mezzo
