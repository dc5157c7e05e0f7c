#include <algorithm>
#include <format>
#include <memory>
#include <unordered_set>
#include <utility>

#include "base/fail.h"
#include "io/strings/string_utils.h"
#include "io/text/tables/table_layout.h"
#include "io/text/tables/table_reader.h"

namespace mezzo {
namespace {

// Every row has the `named` columns. One may fill unnamed ones only if it is as wide as the header,
// and has not merely been pushed along by a separator in its text, with its label now beyond them.
void check_widths(const std::string& file, const TableLayout& layout, std::span<const Row> rows,
                  size_t named) {
  std::unordered_set<std::string_view> last_values;
  for (const Row& row : rows) {
    if (named < layout.cells && row.filled_width() == named)
      last_values.insert(row.cells[named - 1]);
  }
  for (const Row& row : rows) {
    const size_t filled = row.filled_width();
    const bool too_few = row.cells.size() < named;
    if (!too_few && filled <= named) continue;
    if (row.cells.size() == layout.cells && !last_values.contains(row.cells[filled - 1])) continue;
    fail("{}:{}: expected {} fields separated by {} but found {} in {}; {}", file, row.line, named,
         layout.separator == '\t' ? "tabs" : std::format("'{}'", layout.separator),
         too_few ? row.cells.size() : filled, excerpt(row.source),
         too_few
             ? "add what is missing, or check the quotes around a text with a line break"
             : "put a text that holds the separator in quotes, and double the quotes inside it");
  }
}

class DelimitedFile {
 public:
  DelimitedFile(TextStream& text, const TableHints& hints)
      : text_(text),
        file_(text.file().path.string()),
        layout_(detect_layout(text.file(), text.start(), hints)) {
    if (!layout_.header) return;
    if (layout_.header->source.starts_with('"')) layout_.quoting = true;
    layout_.header->source = {};  // Its text goes with the first piece.
  }

  std::optional<Table> next() {
    const std::optional<TextPiece> piece = text_.take([&](std::string_view text) {
      // A quote that no record could close is only text.
      const bool may_span = layout_.quoting != false && limits::kRecordBytes.allows(text.size());
      return may_span ? end_of_rows(text, layout_.separator) : end_of_lines(text);
    });
    if (!piece) return std::nullopt;
    std::vector<Row> rows = split_body(text_.file(), *piece, layout_);
    const auto is_idle = [&](const Row& row) {
      return row.filled_width() == 0 || (layout_.header && row.cells == layout_.header->cells);
    };
    if (layout_.cells > 1) std::erase_if(rows, is_idle);
    Table table{.file = file_, .is_last = piece->is_last};
    if (rows.empty()) return table;

    if (layout_.header) {
      table.names = layout_.header->cells;
      table.names.resize(layout_.header->filled_width());
      if (layout_.header_in_doubt) table.doubtful_header = layout_.header->line;
    }
    if (width_ == 0) take_first(rows, table.names.size());
    check_widths(file_, layout_, rows, table.names.empty() ? width_ : table.names.size());
    table.names.resize(width_);
    for (Row& row : rows) table.records.push_back(record_of(row));
    return table;
  }

 private:
  void take_first(std::span<const Row> rows, size_t named) {
    width_ = std::max<size_t>(named, 1);
    for (const Row& row : rows) {
      if (row.cells.size() == layout_.cells) width_ = std::max(width_, row.filled_width());
    }
    const auto first = std::ranges::find_if(rows, &Row::spans_lines);
    if (first == rows.end()) return;
    const int64_t count = std::ranges::count_if(rows, &Row::spans_lines);
    note_at(file_, first->line,
            std::format("{} several lines, inside quotes; the first starts here",
                        count == 1 ? "1 record spans" : std::format("{} records span", count)));
  }

  Record record_of(Row& row) const {
    row.cells.resize(width_);
    Record record{.line = row.line};
    record.values.reserve(width_);
    for (std::string& cell : row.cells) {
      record.values.push_back(
          {.kind = Value::Kind::text, .line = row.line, .text = std::move(cell)});
    }
    return record;
  }

  TextStream& text_;
  std::string file_;
  TableLayout layout_;
  size_t width_ = 0;
};

}  // namespace

TablePieces delimited_pieces(TextStream& text, const TableHints& hints) {
  return std::bind_front(&DelimitedFile::next, std::make_shared<DelimitedFile>(text, hints));
}

}  // namespace mezzo
