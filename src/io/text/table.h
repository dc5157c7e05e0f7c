#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mezzo {

// One field of a record. Cells of CSV and TSV, and JSON's numbers and booleans, are all text.
struct Value {
  enum class Kind : std::uint8_t { null, text, list, object };

  Kind kind = Kind::null;
  bool is_string = false;  // A JSON string, unlike a JSON number or boolean, or a cell of CSV.
  int64_t line = 0;        // Where it starts, counted from 1.
  std::string text;
  std::vector<Value> items;       // Of a list or an object.
  std::vector<std::string> keys;  // Of an object, one an item.
};

struct Record {
  int64_t line = 0;
  std::vector<Value> values;  // One a column; null where a JSON record lacks the key.
};

struct Table {
  std::string file;
  std::vector<std::string> names;  // One a column; empty strings without a header.
  std::vector<Record> records;
  bool has_lists = false;  // Whether the format has them, as JSON does.
};

// What a task knows of its files, to tell a header from data and columns from prose.
struct TableHints {
  std::vector<std::string> column_names;
  bool may_be_one_column = false;
  bool only_texts = false;  // No column holds labels, so none can give a header away.

  // Passes over empty names and positions.
  void add_names(std::span<const std::string_view> names);
  bool is_column_name(std::string_view name) const;
};

// Reads CSV, TSV, JSON or JSON Lines, told apart by content. There is at least one record.
Table read_table(const std::filesystem::path& path, const TableHints& hints);
// The same for what read_text_file gave.
Table parse_table(const std::filesystem::path& path, std::string content, const TableHints& hints);

// Logs the warning "file:line: message".
void warn_at(const std::string& file, int64_t line, std::string_view message);
// For a column of texts, of which some may be empty but hardly all.
void warn_if_empty(const Table& table, size_t column);

// Ignores letter case and surrounding space, and takes ' ' and '-' for '_'.
bool same_column_name(std::string_view a, std::string_view b);

bool is_one_of(std::string_view name, std::span<const std::string_view> names);
bool is_row_number_name(std::string_view name);

}  // namespace mezzo
