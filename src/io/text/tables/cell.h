#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "io/text/columns/column_finder.h"
#include "io/text/tables/table.h"

namespace mezzo {

// One value of a table, taken out as the kind that a reader needs or refused with its place.
class Cell {
 public:
  Cell(const Table& table, Record& record, size_t column)
      : table_(table), line_(record.line), column_(column), value_(record.values[column]) {}
  // For a role that has its column.
  Cell(const Table& table, Record& record, const Role& role)
      : Cell(table, record, role.column.value_or(0)) {}

  // Makes a list of a text that spells one out, and says whether the value is a list now.
  bool parse_list();

  // `list_advice` ends the error for a list. It may name options as the format of `message` does.
  std::string take_text(std::string_view list_advice = "");
  // A list's texts. A single text is a list of one.
  std::vector<std::string> take_texts();
  // A list's texts, or the pieces of a text, in brackets or not, between any of `joiners`.
  std::vector<std::string> take_names(std::string_view joiners);

  // The pieces of `text`, a part of this value, unless they are too many for a record.
  std::vector<std::string_view> pieces(std::string_view text, std::string_view separators) const;

  // "file:line: column "name" <problem>".
  [[noreturn]] void refuse(std::string_view problem) const;

 private:
  const Table& table_;
  int64_t line_;
  size_t column_;
  Value& value_;
};

}  // namespace mezzo
