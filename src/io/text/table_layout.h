#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "io/text/row_splitter.h"
#include "io/text/table.h"

namespace mezzo {

struct TableLayout {
  char separator = RowSplitter::kNoSeparator;
  size_t usual_cells = 1;        // In most rows, empty ones included.
  std::optional<size_t> header;  // Its index among the rows. Those before it are a title.
  bool header_is_guess = false;  // It holds no name that the task knows.
};

// Works out the separator and the header from the first rows of a delimited file.
TableLayout detect_layout(std::string_view content, const TableHints& hints);

}  // namespace mezzo
