#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/text/column_profile.h"
#include "io/text/table.h"

namespace mezzo {

using Column = std::optional<size_t>;  // An index into a table's columns, if there is one.

// Hands a table's columns out to a reader's roles, each at most once. A reference is a name in any
// letter case or a position counted from 1; an empty one finds nothing.
class ColumnFinder {
 public:
  explicit ColumnFinder(const Table& table) : table_(table), taken_(table.names.size()) {}

  Column find(std::string_view reference) const;
  Column named(std::string_view reference) const;
  Column at(std::string_view reference) const;
  // A free column. The first name wins over the rest; two of the rest in one file are ambiguous.
  Column usual(std::span<const std::string_view> names) const;

  bool is_free(Column column) const { return column && !taken_[*column]; }
  // Does nothing if the role is filled or the column is not free.
  void take(Column& role, Column column);
  // For what the user asked for with `flag`, which must be there.
  void require(Column& role, std::string_view reference, std::string_view flag);

  // The free columns that hold something.
  std::vector<size_t> left() const;
  // Those of them that hold neither numbers nor ids.
  std::vector<size_t> texts_left() const;
  // References to all free columns, and to `also`.
  std::vector<std::string> unread(Column also = std::nullopt) const;
  bool has_names() const;
  bool numbers_rows(size_t column) const;  // By its name.
  const ColumnProfile& profile(size_t column) const;

  // Both list the columns.
  [[noreturn]] void refuse(std::string_view problem, std::string_view flag) const;
  [[noreturn]] void refuse_with_advice(std::string_view problem, std::string_view advice) const;

 private:
  const Table& table_;
  std::vector<bool> taken_;
  mutable std::vector<ColumnProfile> profiles_;  // Made on first use.
};

// The column's name or, if that would not find it again, its position. Empty for no column.
std::string column_reference(const Table& table, Column column);

}  // namespace mezzo
