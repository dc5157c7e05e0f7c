#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mezzo/io/records.h"

namespace mezzo {

using Names = std::span<const std::string_view>;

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
  bool has_lists = false;       // Whether the format has them, as JSON does.
  int64_t doubtful_header = 0;  // The line of `names`, if they may just as well be a record.
  ColumnClasses classes{};      // As the file states them.
  bool is_last = true;          // Of the pieces of its file.
};

// What a task knows of its files, to tell a header from data and columns from prose.
struct TableHints {
  std::vector<std::string> usual_names;
  std::vector<std::string> chosen_names;  // By the user.
  bool may_be_lines = false;              // One text is all that a record needs.

  bool is_prose = false;  // Each line is a text, whatever it holds.
  bool has_label_sets = false;

  bool is_chosen(std::string_view name) const;
  bool is_column_name(std::string_view name) const;
};

// If `column` holds objects, the table whose records they are; otherwise `table` itself.
Table nested_table(Table table, size_t column);

// Gives a later piece of a data set the columns of the first, in their order. A column that it
// lacks is null, and one that the first lacked is left out, unless it is one that the task would
// read.
void conform_columns(Table& table, const std::vector<std::string>& names, const TableHints& hints);

// The values of the first column that has one of `names`, or else a name such as "id".
std::vector<RecordId> record_ids(const Table& table, Names names = {});

// Logs "file:line: message", for what a reader is sure of but a user may not expect.
void note_at(const std::string& file, int64_t line, std::string_view message);

// Ignores letter case and surrounding space, and takes ' ' and '-' for '_'.
bool same_column_name(std::string_view a, std::string_view b);

bool is_one_of(std::string_view name, Names names);
bool is_id_name(std::string_view name);

}  // namespace mezzo
