#include "io/text/table.h"

#include <algorithm>
#include <format>
#include <utility>

#include "core/fail.h"
#include "core/letter_case.h"
#include "core/log.h"
#include "io/text/delimited_table.h"
#include "io/text/json_table.h"
#include "io/text/string_utils.h"
#include "io/text/text_file.h"

namespace mezzo {

void warn_at(const std::string& file, int64_t line, std::string_view message) {
  log(LogLevel::warning, std::format("{}:{}: {}", file, line, message));
}

void warn_if_empty(const Table& table, size_t column) {
  const auto is_empty = [&](const Record& record) {
    return record.values[column].text.empty() && record.values[column].items.empty();
  };
  if (table.records.size() > 1 && std::ranges::all_of(table.records, is_empty)) {
    warn_at(table.file, table.records.front().line,
            std::format("column {} is empty in every record", column + 1));
  }
}

bool same_column_name(std::string_view a, std::string_view b) {
  const auto canonical = [](std::string_view name) {
    std::string lower = ascii_lower(trim(name));
    std::ranges::replace_if(lower, [](char c) { return c == ' ' || c == '-'; }, '_');
    return lower;
  };
  return trim(a).size() == trim(b).size() && canonical(a) == canonical(b);
}

bool is_one_of(std::string_view name, std::span<const std::string_view> names) {
  return std::ranges::any_of(names,
                             [&](std::string_view one) { return same_column_name(one, name); });
}

bool is_row_number_name(std::string_view name) {
  return same_column_name(name, "id") || same_column_name(name, "idx") ||
         same_column_name(name, "index");
}

void TableHints::add_names(std::span<const std::string_view> names) {
  for (const std::string_view name : names) {
    if (!name.empty() && !is_digits(name)) column_names.emplace_back(name);
  }
}

bool TableHints::is_column_name(std::string_view name) const {
  return is_row_number_name(name) ||
         std::ranges::any_of(
             column_names, [&](const std::string& known) { return same_column_name(known, name); });
}

Table read_table(const std::filesystem::path& path, const TableHints& hints) {
  return parse_table(path, read_text_file(path), hints);
}

Table parse_table(const std::filesystem::path& path, std::string content, const TableHints& hints) {
  if (trim(content).empty()) fail("{} is empty", path.string());
  Table table = is_json(path, content) ? parse_json_table(path.string(), std::move(content), hints)
                                       : parse_delimited_table(path, content, hints);
  if (table.records.empty()) fail("{} has no records", path.string());
  return table;
}

}  // namespace mezzo
