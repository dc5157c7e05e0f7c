#include "io/text/row_splitter.h"

#include <algorithm>
#include <utility>

#include "io/limits.h"
#include "io/text/string_utils.h"

namespace mezzo {
namespace {

size_t skip_spaces(std::string_view text, size_t position) {
  return std::min(text.find_first_not_of(' ', position), text.size());
}

}  // namespace

size_t Row::filled_width() const {
  size_t width = cells.size();
  while (width > 0 && cells[width - 1].empty()) --width;
  return width;
}

bool Row::follows_gap(const Row& previous) const {
  return line > previous.line + last_line(previous.source);
}

bool every_line_has_width(std::string_view lines, char separator, size_t width) {
  while (!lines.empty()) {
    const std::string_view line = pop_piece(lines, "\n");
    const size_t cells = 1 + std::ranges::count(line, separator);
    if (cells != width && !trim(line).empty()) return false;
  }
  return true;
}

std::vector<Row> RowSplitter::read(size_t max_rows) {
  std::vector<Row> rows;
  while (!rest_.empty() && rows.size() < max_rows) {
    Row row = split_row(rest_, line_ > last_plain_line_);
    const bool quote_hid_something =
        row.cells.size() != line_width_ || row.source.find('\n') != std::string_view::npos;
    if (line_width_ && quote_hid_something &&
        every_line_has_width(row.source, separator_, *line_width_)) {
      last_plain_line_ = std::max(last_plain_line_, line_ + last_line(row.source) - 1);
      row = split_row(rest_, false);
    }
    line_ += last_line(row.source);
    rest_.remove_prefix(std::min(row.source.size() + 1, rest_.size()));
    // "" alone on its line is how a one-column file spells an empty text.
    if (row.filled_width() > 0 || trim(row.source) == R"("")") rows.push_back(std::move(row));
  }
  return rows;
}

Row RowSplitter::split_row(std::string_view text, bool quotes_hide_separators) const {
  Row row{.line = line_};
  std::string_view rest = text;
  while (true) {
    const bool is_excess = !limits::kColumns.allows(row.cells.size() + 1);
    const char separator = is_excess ? kNoSeparator : separator_;
    const size_t plain_size =
        std::ranges::find_if(rest, [&](char c) { return c == separator || c == '\n'; }) -
        rest.begin();
    const size_t reach = quotes_hide_separators ? rest.size() : plain_size;
    if (auto cell = pop_quoted_cell(rest, is_excess ? 0 : reach)) {
      row.cells.push_back(std::move(*cell));
    } else {
      row.cells.emplace_back(trim(rest.substr(0, plain_size)));
      rest.remove_prefix(plain_size);
    }
    if (rest.empty() || rest.front() == '\n') break;
    rest.remove_prefix(1);
  }
  row.source = text.substr(0, text.size() - rest.size());
  return row;
}

// Takes nothing unless a quote opens the cell and closes it before `limit`.
std::optional<std::string> RowSplitter::pop_quoted_cell(std::string_view& text,
                                                        size_t limit) const {
  size_t position = skip_spaces(text, 0);
  if (!text.substr(position).starts_with('"')) return std::nullopt;
  std::string cell;
  do {
    const size_t quote = text.find('"', position + 1);
    if (quote >= limit) return std::nullopt;
    cell.append(text.substr(position + 1, quote - position));
    position = quote + 1;
  } while (text.substr(position).starts_with('"'));
  cell.pop_back();  // Each piece ended in a quote; only the last of them is not text.

  position = skip_spaces(text, position);
  if (position < text.size() && text[position] != separator_ && text[position] != '\n') {
    return std::nullopt;
  }
  text.remove_prefix(position);
  return cell;
}

}  // namespace mezzo
