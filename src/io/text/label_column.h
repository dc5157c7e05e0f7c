#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "io/text/table.h"

namespace mezzo {

// Each takes one label a record out of a column. How one is spelled may depend on the others.
std::vector<std::string> take_classes(Table& table, size_t column);
std::vector<std::vector<std::string>> take_class_sets(Table& table, size_t column);
std::vector<double> take_scores(Table& table, size_t column);

// Spreadsheets and pandas write the label 1 as 1.0, 1,0 or 1.00E+00. Codes like 007 and 2E1 stay.
std::string canonical_label(std::string_view label, bool decimal_commas = false);

}  // namespace mezzo
