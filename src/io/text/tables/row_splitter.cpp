#include "io/text/tables/row_splitter.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "io/limits.h"
#include "io/strings/string_utils.h"

namespace mezzo {
namespace {

size_t skip_spaces(std::string_view text, size_t position) {
  return std::min(text.find_first_not_of(' ', position), text.size());
}

// Takes nothing unless quotes enclose the whole cell.
std::optional<std::string> pop_quoted_cell(std::string_view& text, char separator) {
  size_t position = skip_spaces(text, 0);
  if (!text.substr(position).starts_with('"')) return std::nullopt;
  std::string cell;
  do {
    const size_t quote = text.find('"', position + 1);
    if (quote == std::string_view::npos) return std::nullopt;
    cell.append(text.substr(position + 1, quote - position));
    position = quote + 1;
  } while (text.substr(position).starts_with('"'));
  cell.pop_back();  // Each piece ended in a quote; only the last of them is not text.

  position = skip_spaces(text, position);
  const char next = position < text.size() ? text[position] : '\n';
  if (next != separator && next != '\n') return std::nullopt;
  text.remove_prefix(position);
  return cell;
}

// Whether the cell starts with a quote whose partner has yet to come.
bool is_open_quote(std::string_view text) {
  size_t position = skip_spaces(text, 0);
  while (text.substr(position).starts_with('"')) {
    position = text.find('"', position + 1);
    if (position++ == std::string_view::npos) return true;
  }
  return false;
}

// Of a separator that lies between `before` and `after`.
bool is_punctuation(std::string_view before, std::string_view after) {
  const bool thousands = !before.empty() && is_digits(before.substr(before.size() - 1)) &&
                         after.find_first_not_of("0123456789") == 3;
  return thousands || after.starts_with(')') || after.starts_with("-)") ||
         (after.starts_with(' ') && !after.starts_with(" \""));
}

Row split_row(std::string_view text, char separator, bool quoting) {
  Row row;
  std::string_view rest = text;
  while (true) {
    if (!limits::kColumns.allows(row.cells.size() + 1)) separator = kNoSeparator;
    if (auto cell = quoting ? pop_quoted_cell(rest, separator) : std::nullopt) {
      row.doubled_quote |= cell->find('"') != std::string::npos;
      row.cells.push_back(std::move(*cell));
    } else {
      const size_t size =
          std::ranges::find_if(rest, [&](char c) { return c == separator || c == '\n'; }) -
          rest.begin();
      const std::string& plain = row.cells.emplace_back(trim(rest.substr(0, size)));
      row.unclosed_quote |= plain.starts_with('"');
      row.bare_quote |= plain.find('"') != std::string::npos;
      rest.remove_prefix(size);
    }
    if (rest.empty() || rest.front() == '\n') break;
    rest.remove_prefix(1);
    row.punctuated |= is_punctuation(row.cells.back(), rest);
  }
  row.source = text.substr(0, text.size() - rest.size());
  return row;
}

}  // namespace

size_t Row::filled_width() const {
  size_t width = cells.size();
  while (width > 0 && cells[width - 1].empty()) --width;
  return width;
}

size_t end_of_rows(std::string_view text, char separator) {
  text = text.substr(0, text.rfind('\n') + 1);
  for (std::string_view rest = text; rest.find('"') != std::string_view::npos;) {
    // Rows before the next quote are whole.
    rest.remove_prefix(rest.substr(0, rest.find('"')).rfind('\n') + 1);
    const size_t end = text.size() - rest.size();
    for (bool ends_row = false; !ends_row; rest.remove_prefix(1)) {
      if (is_open_quote(rest)) return end;
      if (!pop_quoted_cell(rest, separator)) {
        rest.remove_prefix(rest.find_first_of(std::string{separator, '\n'}));
      }
      ends_row = rest.front() == '\n';
    }
  }
  return text.size();
}

std::vector<Row> split_rows(std::string_view text, char separator, bool quoting, size_t max_rows) {
  std::vector<Row> rows;
  for (int64_t line = 1; !text.empty() && rows.size() < max_rows;) {
    Row row = split_row(text, separator, quoting);
    row.line = std::exchange(line, line + last_line(row.source));
    text.remove_prefix(std::min(row.source.size() + 1, text.size()));
    // "" alone on its line is how a one-column file spells an empty text.
    if (row.filled_width() > 0 || trim(row.source) == R"("")") rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace mezzo
