#include "io/text/column_finder.h"

#include <algorithm>
#include <format>

#include "core/fail.h"
#include "io/text/string_utils.h"

namespace mezzo {
namespace {

constexpr size_t kMaxListedColumns = 30;

}  // namespace

Column ColumnFinder::find(std::string_view reference) const {
  return is_digits(reference) ? at(reference) : named(reference);
}

// An exact match settles a choice between, say, "Text" and "text".
Column ColumnFinder::named(std::string_view reference) const {
  if (reference.empty() || is_digits(reference)) return std::nullopt;
  std::vector<size_t> matches;
  for (size_t column = 0; column < table_.names.size(); ++column) {
    if (same_column_name(table_.names[column], reference)) matches.push_back(column);
  }
  if (matches.size() > 1) {
    std::erase_if(matches, [&](size_t column) { return table_.names[column] != reference; });
  }
  return matches.size() == 1 ? Column(matches.front()) : std::nullopt;
}

Column ColumnFinder::at(std::string_view reference) const {
  const double position = is_digits(reference) ? parse_number(reference).value_or(0) : 0;
  if (position < 1 || position > static_cast<double>(table_.names.size())) return std::nullopt;
  return static_cast<size_t>(position) - 1;
}

Column ColumnFinder::usual(std::span<const std::string_view> names) const {
  if (const Column first = named(names.front()); is_free(first)) return first;
  Column found;
  for (const std::string_view name : names) {
    if (const Column column = named(name); is_free(column)) {
      if (found) return std::nullopt;
      found = column;
    }
  }
  return found;
}

void ColumnFinder::take(Column& role, Column column) {
  if (role || !column || taken_[*column]) return;
  role = column;
  taken_[*column] = true;
}

void ColumnFinder::require(Column& role, std::string_view reference, std::string_view flag) {
  if (reference.empty()) return;
  const Column column = find(reference);
  if (!column) refuse(std::format("there is no column {}", excerpt(reference)), flag);
  if (!is_free(column)) refuse(std::format("column {} is given twice", excerpt(reference)), flag);
  take(role, column);
}

std::vector<size_t> ColumnFinder::left() const {
  std::vector<size_t> columns;
  for (size_t column = 0; column < taken_.size(); ++column) {
    if (!taken_[column] && (taken_.size() == 1 || !profile(column).empty())) {
      columns.push_back(column);
    }
  }
  return columns;
}

std::vector<size_t> ColumnFinder::texts_left() const {
  std::vector<size_t> columns = left();
  std::erase_if(columns,
                [&](size_t column) { return numbers_rows(column) || profile(column).numeric(); });
  return columns;
}

std::vector<std::string> ColumnFinder::unread(Column also) const {
  std::vector<std::string> references;
  for (size_t column = 0; column < taken_.size(); ++column) {
    const std::string& name = table_.names[column];
    if (!taken_[column] || column == also) {
      references.push_back(name.empty() || is_digits(name) ? std::to_string(column + 1) : name);
    }
  }
  return references;
}

bool ColumnFinder::has_names() const {
  return !std::ranges::all_of(
      table_.names, [](const std::string& name) { return name.empty() || is_digits(name); });
}

bool ColumnFinder::numbers_rows(size_t column) const {
  return is_row_number_name(table_.names[column]);
}

const ColumnProfile& ColumnFinder::profile(size_t column) const {
  while (profiles_.size() < taken_.size()) {
    std::vector<std::string_view> cells;
    for (const Record& record : table_.records) {
      const Value& value = record.values[profiles_.size()];
      cells.emplace_back(value.text);
      for (const Value& item : value.items) cells.emplace_back(item.text);
    }
    profiles_.emplace_back(cells);
  }
  return profiles_[column];
}

void ColumnFinder::refuse(std::string_view problem, std::string_view flag) const {
  refuse_with_advice(problem, std::format("Pass {} with a name or a position", flag));
}

void ColumnFinder::refuse_with_advice(std::string_view problem, std::string_view advice) const {
  std::string columns;
  const Record& first = table_.records.front();
  for (size_t i = 0; i < std::min(table_.names.size(), kMaxListedColumns); ++i) {
    const std::string& name = table_.names[i];
    columns += std::format(
        "{}{} {}", i > 0 ? ", " : "", i + 1,
        name.empty() ? std::format("(no name; {})", excerpt(first.values[i].text)) : excerpt(name));
  }
  fail("{}: {}. Its columns are: {}. {}", table_.file, problem, columns.empty() ? "none" : columns,
       advice);
}

std::string column_reference(const Table& table, Column column) {
  if (!column) return "";
  const std::string& name = table.names[*column];
  const bool usable =
      !name.empty() && !is_digits(name) && std::ranges::count(table.names, name) == 1;
  return usable ? name : std::to_string(*column + 1);
}

}  // namespace mezzo
