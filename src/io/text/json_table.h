#pragma once

#include <string>

#include "io/text/table.h"

namespace mezzo {

// JSON Lines, an array of records, or one object that holds such an array. The columns are the
// records' keys in order of first appearance.
Table parse_json_table(const std::string& file, std::string content, const TableHints& hints);

// If `column` holds objects, the table whose records they are; otherwise `table` itself.
Table nested_table(Table table, size_t column);

}  // namespace mezzo
