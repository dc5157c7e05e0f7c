#include "io/text/delimited_table.h"

#include <algorithm>
#include <format>
#include <span>
#include <unordered_set>
#include <utility>

#include "core/fail.h"
#include "core/letter_case.h"
#include "io/limits.h"
#include "io/text/row_splitter.h"
#include "io/text/string_utils.h"
#include "io/text/table_layout.h"

namespace mezzo {
namespace {

// Only CSV is always written with quoting. In TSV and plain lines a quote is often just a quote.
std::vector<Row> split_rows(const std::filesystem::path& path, std::string_view content,
                            const TableLayout& layout) {
  const bool plain_lines = layout.separator == RowSplitter::kNoSeparator &&
                           ascii_lower(path.extension().string()) != ".csv";
  const bool lines_are_rows = layout.separator == '\t' || plain_lines;
  return RowSplitter(content, layout.separator,
                     lines_are_rows ? std::optional(layout.usual_cells) : std::nullopt)
      .read();
}

std::vector<std::string> column_names(const std::string& file, std::span<const Row> rows,
                                      const TableLayout& layout) {
  if (!layout.header) {
    size_t width = 1;
    for (const Row& row : rows) {
      if (row.cells.size() == layout.usual_cells) width = std::max(width, row.filled_width());
    }
    return std::vector<std::string>(width);
  }
  const Row& header = rows[*layout.header];
  if (*layout.header > 0) {
    warn_at(file, header.line, "this line is the header, so the lines above it are left out");
  }
  if (layout.header_is_guess) {
    warn_at(file, header.line,
            std::format("{} is taken for a header; if it is a record, add a header above it",
                        excerpt(header.source)));
  }
  std::vector<std::string> names = header.cells;
  names.resize(header.filled_width());
  return names;
}

void check_width(const std::string& file, const Row& row, char separator, size_t width) {
  const bool too_few = row.cells.size() < width;
  if (!too_few && row.filled_width() <= width) return;
  fail("{}:{}: expected {} fields separated by {} but found {} in {}; {}", file, row.line, width,
       separator == '\t' ? "tabs" : std::format("'{}'", separator), row.cells.size(),
       excerpt(row.source),
       too_few ? "add what is missing, or check the quotes around a text with a line break"
               : "put a text that holds the separator in quotes, and double the quotes inside it");
}

// Two stray quotes make valid CSV of two rows. The sign is a label, or any other value that occurs
// in an outer column, next to the line break that the quotes enclose.
void warn_of_joined_rows(const std::string& file, std::span<const Row> rows, char separator) {
  std::unordered_set<std::string_view> first_cells;
  std::unordered_set<std::string_view> last_cells;
  for (const Row& row : rows) {
    first_cells.insert(row.cells.front());
    last_cells.insert(row.cells.back());
  }
  first_cells.erase("");
  last_cells.erase("");
  for (const Row& row : rows) {
    const size_t line_break = row.source.find('\n');
    if (line_break == std::string_view::npos) continue;
    const std::string_view before = row.source.substr(0, line_break);
    const std::string_view after = row.source.substr(line_break + 1);
    if (last_cells.contains(before.substr(before.rfind(separator) + 1)) ||
        first_cells.contains(after.substr(0, after.find(separator)))) {
      warn_at(file, row.line,
              "a quote joins this line and the next into one record; if they are two, remove it");
    }
  }
}

// Someone who pairs predictions with lines needs to know.
void warn_of_blank_lines(const std::string& file, std::span<const Row> rows) {
  const auto gap = std::ranges::adjacent_find(
      rows, [](const Row& row, const Row& next) { return next.follows_gap(row); });
  if (gap != rows.end()) {
    warn_at(file, std::next(gap)->line - 1,
            R"(blank lines are left out; write "" for an empty text)");
  }
}

}  // namespace

Table parse_delimited_table(const std::filesystem::path& path, std::string_view content,
                            const TableHints& hints) {
  const TableLayout layout = detect_layout(content, hints);
  std::vector<Row> rows = split_rows(path, content, layout);
  Table table{.file = path.string()};
  for (const Row& row : rows) {
    limits::kRecordBytes.check(row.source.size(), table.file, row.line);
    limits::kColumns.check(row.cells.size(), table.file, row.line);
  }
  table.names = column_names(table.file, rows, layout);
  const size_t width = table.names.size();

  const std::span<Row> body = std::span(rows).subspan(layout.header ? *layout.header + 1 : 0);
  if (width == 1) {
    warn_of_blank_lines(table.file, body);
  } else {
    warn_of_joined_rows(table.file, body, layout.separator);
  }
  for (Row& row : body) {
    if (row.filled_width() == 0 && width > 1) continue;
    check_width(table.file, row, layout.separator, width);
    row.cells.resize(width);
    if (width > 1 && row.cells == table.names) {
      warn_at(table.file, row.line, "this line repeats the header and is left out");
      continue;
    }
    Record& record = table.records.emplace_back(Record{.line = row.line});
    record.values.reserve(width);
    for (std::string& cell : row.cells) {
      record.values.push_back(
          {.kind = Value::Kind::text, .line = row.line, .text = std::move(cell)});
    }
  }
  return table;
}

}  // namespace mezzo
