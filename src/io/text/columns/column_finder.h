#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/text/columns/column_profile.h"
#include "io/text/tables/table.h"

namespace mezzo {

using Column = std::optional<size_t>;  // An index into a table's columns, if there is one.

// Something that a reader takes from one column. A reference to a column is a name in any letter
// case or a position counted from 1; an empty one finds nothing.
struct Role {
  enum class Holds : std::uint8_t { text, label, score };
  enum class Need : std::uint8_t {
    required,
    ignored,     // Not read, but its column is no other role's: the answers, in prediction.
    on_request,  // A second text, which only an option or its name brings in.
    impossible,  // A second text that the task has no place for.
  };

  std::string_view noun;
  std::string_view option;
  std::string chosen{};  // The option's value.
  std::string like{};    // The training file's column.
  Names usual{};         // The first wins over the rest; two of the rest are ambiguous.
  Holds holds = Holds::text;
  Need need = Need::required;

  Column column{};
  bool given = false;   // By `chosen` or `like`, which may also say that there is none.
  Column suggestion{};  // For the error, if the reader knows better than the content shows.
};

using Roles = std::vector<Role*>;

inline Role::Need need_for(Labels labels) {
  return labels == Labels::required ? Role::Need::required : Role::Need::ignored;
}

TableHints hints_for(const Roles& roles);

// Hands a table's columns out to a reader's roles, each at most once and from ever weaker evidence:
// the constructor, take_usual_names, take_by_place_or_content. Then `settle` judges the outcome.
class ColumnFinder {
 public:
  // Takes the columns that the options and the training file name.
  ColumnFinder(const Table& table, Roles roles);

  void take_usual_names();
  // The training file's positions, and then the columns left over if they just fit the roles.
  void take_by_place_or_content();
  // Returns only if the header is certain, each required role has its column, and no prose is left
  // out without the user's word. Otherwise its one error gives all the options that the file needs.
  void settle(std::string_view remark = "");

  Column named(std::string_view reference) const;
  Column at(std::string_view reference) const;
  Column usual(Names names) const;  // A free one.
  bool is_free(Column column) const { return column && !taken_[*column]; }
  // Does nothing if the role is filled or the column is not free.
  void take(Column& role, Column column);

  // The free columns that hold something other than the records' ids.
  std::vector<size_t> left() const;
  // Those of them that hold neither numbers nor codes.
  std::vector<size_t> texts_left() const;
  std::vector<size_t> prose_left() const;
  // References to the free columns, and to those of ignored roles.
  std::vector<std::string> unread() const;
  bool has_names() const;
  const ColumnProfile& profile(size_t column) const;

  // Lists the columns between the two.
  [[noreturn]] void refuse(std::string_view problem, std::string_view advice) const;

 private:
  Roles open_roles(bool of_texts) const;
  bool is_prose(size_t column) const;
  bool could_answer(const Role& role, size_t column) const;
  void take_positions();
  std::string open_problem() const;
  std::string propose_answer(Role& role);
  std::string propose_texts();
  std::string choices(bool by_position) const;

  const Table& table_;
  Roles roles_;
  std::vector<bool> taken_;
  std::string bad_option_;  // What is wrong with one, if anything.
  mutable std::vector<std::optional<ColumnProfile>> profiles_;  // Each is made on first use.
};

// The column's name or, if that would not find it again, its position. Empty for no column.
std::string column_reference(const Table& table, Column column);

}  // namespace mezzo
