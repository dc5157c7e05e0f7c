#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mezzo {

struct Row {
  int64_t line = 0;
  std::string_view source;  // The row as the file has it; several lines if a quote spans them.
  std::vector<std::string> cells;

  // The number of cells, less the empty ones at the end.
  size_t filled_width() const;
  // Whether empty rows lie between `previous` and this one.
  bool follows_gap(const Row& previous) const;
};

// Splits text into rows and cells as RFC 4180 does, but takes a quote that does not enclose a whole
// cell as part of the text. Unquoted cells are trimmed, and empty rows are passed over.
// Past the limit on columns, the rest of the line is one more cell.
class RowSplitter {
 public:
  // As the separator, this makes each row one cell.
  static constexpr char kNoSeparator = '\n';

  // With `line_width`, lines that each have that many cells stay apart whatever quotes they hold.
  RowSplitter(std::string_view text, char separator, std::optional<size_t> line_width = {})
      : rest_(text), separator_(separator), line_width_(line_width) {}

  std::vector<Row> read(size_t max_rows = SIZE_MAX);

 private:
  Row split_row(std::string_view text, bool quotes_hide_separators) const;
  std::optional<std::string> pop_quoted_cell(std::string_view& text, size_t limit) const;

  std::string_view rest_;
  char separator_;
  std::optional<size_t> line_width_;
  int64_t line_ = 1;
  // Up to here the lines are known to stay apart. Trying their quotes again would be quadratic.
  int64_t last_plain_line_ = 0;
};

// Whether each line that is not blank has `width` cells when quotes are ignored.
bool every_line_has_width(std::string_view lines, char separator, size_t width);

}  // namespace mezzo
