#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "io/text/table.h"

namespace mezzo {

// One value of a table, taken out as the kind that a reader needs or refused with its place.
class Cell {
 public:
  Cell(const Table& table, Record& record, size_t column)
      : table_(table), line_(record.line), column_(column), value_(record.values[column]) {}

  std::string take_text();
  // A list's texts. A single text is a list of one.
  std::vector<std::string> take_texts();

  // "file:line: column "name" <problem>".
  [[noreturn]] void refuse(std::string_view problem) const;

 private:
  const Table& table_;
  int64_t line_;
  size_t column_;
  Value& value_;
};

}  // namespace mezzo
