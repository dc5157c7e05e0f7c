#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace mezzo {

struct Row {
  int64_t line = 0;
  std::string_view source;  // The row as the file has it; several lines if a quote spans them.
  std::vector<std::string> cells;

  // Signs of how the file was written.
  bool unclosed_quote = false;  // A cell starts with a quote that does not enclose it.
  bool bare_quote = false;      // A cell holds a quote, and is not enclosed in quotes.
  bool doubled_quote = false;   // In a cell that is.
  bool punctuated = false;      // A separator reads as prose would: "so, then", "1,000" or ";)".

  // The number of cells, less the empty ones at the end.
  size_t filled_width() const;
  bool spans_lines() const { return source.find('\n') != std::string_view::npos; }
};

// As the separator, this makes each row one cell.
inline constexpr char kNoSeparator = '\n';

// Splits text into rows and cells. With `quoting`, quotes that enclose a whole cell work as in RFC
// 4180; any other is part of the text. Unquoted cells are trimmed, and empty rows are passed over.
// Past the limit on columns, the rest of the line is one more cell.
std::vector<Row> split_rows(std::string_view text, char separator, bool quoting,
                            size_t max_rows = SIZE_MAX);

// Where the last row ends that split_rows, with quoting, would give whatever followed; or 0.
size_t end_of_rows(std::string_view text, char separator);

}  // namespace mezzo
