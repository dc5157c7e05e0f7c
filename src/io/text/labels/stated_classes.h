#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "io/text/tables/table.h"

// Files that say what their classes are: by the names of their numbers, or by a column for each.
namespace mezzo {

// Puts the classes' names in place of a column's numbers, and -100 in place of the -1 that means
// "none" there. Returns those names, or none if the numbers stay.
std::vector<std::string> name_classes(Table& table, size_t column, const DataFile& file);

// Those that `chosen` lists between commas. If it is empty, the named ones that hold 0 and 1, as
// long as there are two, and no column has one of the `usual` names of labels.
std::vector<size_t> class_columns(const Table& table, std::string_view chosen, Names usual);

inline constexpr std::string_view kJoinedClasses = "labels";

// Replaces them by a last column, kJoinedClasses, that lists the names of those that hold 1.
void join_class_columns(Table& table, const std::vector<size_t>& columns);

}  // namespace mezzo
