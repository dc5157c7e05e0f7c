#include "io/text/tables/table.h"

#include <algorithm>
#include <array>
#include <format>
#include <unordered_set>
#include <utility>

#include "base/fail.h"
#include "base/letter_case.h"
#include "io/strings/string_utils.h"
#include "io/text/tables/table_layout.h"
#include "io/text/tables/text_file.h"
#include "mezzo/core/log.h"

namespace mezzo {
namespace {

constexpr auto kRecordIdNames =
    std::to_array<std::string_view>({"id", "_id", "uid", "guid", "uuid", "idx", "index"});
// "Text" and "label" in other languages. They show a header, and the content gives the roles.
constexpr auto kTranslatedNames = std::to_array<std::string_view>(
    {"texto", "texte",  "testo",     "tekst",     "satz",      "frase",     "текст",
     "Текст", "文本",   "テキスト",  "etiqueta",  "étiquette", "etichetta", "klasse",
     "clase", "classe", "kategorie", "categoria", "метка",     "Метка",     "класс",
     "Класс", "标签",   "类别",      "ラベル"});

bool holds_name(const std::vector<std::string>& names, std::string_view name) {
  return !trim(name).empty() && !is_digits(name) &&
         std::ranges::any_of(names, [&](auto& one) { return same_column_name(one, name); });
}

// Every row has the `named` columns. One may fill unnamed ones only if it is as wide as the header,
// and has not merely been pushed along by a separator in its text, with its label now beyond them.
void check_widths(const std::string& file, const TableLayout& layout, size_t named) {
  std::unordered_set<std::string_view> last_values;
  for (const Row& row : layout.rows) {
    if (named < layout.cells && row.filled_width() == named)
      last_values.insert(row.cells[named - 1]);
  }
  for (const Row& row : layout.rows) {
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

Table delimited_table(const DataFile& file, std::string_view content, const TableHints& hints) {
  Table table{.file = file.path.string()};
  if (content.starts_with("__label__") && content[content.find_first_of(" \t,;|\n")] == ' ') {
    fail(R"({}:1: fastText's lines are not supported; write the columns "text" and "label")",
         table.file);
  }
  TableLayout layout = split_table(file, content, hints);
  std::vector<Row>& rows = layout.rows;
  if (layout.header) {
    table.names = layout.header->cells;
    table.names.resize(layout.header->filled_width());
    if (layout.header_in_doubt) table.doubtful_header = layout.header->line;
  }
  const auto is_idle = [&](const Row& row) {
    return row.filled_width() == 0 || (layout.header && row.cells == layout.header->cells);
  };
  if (layout.cells > 1) std::erase_if(rows, is_idle);

  size_t width = std::max<size_t>(table.names.size(), 1);
  for (const Row& row : rows) {
    if (row.cells.size() == layout.cells) width = std::max(width, row.filled_width());
  }
  check_widths(table.file, layout, table.names.empty() ? width : table.names.size());
  table.names.resize(width);

  if (const auto first = std::ranges::find_if(rows, &Row::spans_lines); first != rows.end()) {
    const int64_t count = std::ranges::count_if(rows, &Row::spans_lines);
    note_at(table.file, first->line,
            std::format("{} several lines, inside quotes; the first starts here",
                        count == 1 ? "1 record spans" : std::format("{} records span", count)));
  }
  for (Row& row : rows) {
    row.cells.resize(width);
    Record& record = table.records.emplace_back(Record{.line = row.line});
    record.values.reserve(width);
    for (std::string& cell : row.cells) {
      record.values.push_back(
          {.kind = Value::Kind::text, .line = row.line, .text = std::move(cell)});
    }
  }
  return table;
}

}  // namespace

bool TableHints::is_chosen(std::string_view name) const {
  return holds_name(chosen_names, name);
}

bool TableHints::is_column_name(std::string_view name) const {
  return is_id_name(name) || is_chosen(name) || holds_name(usual_names, name) ||
         is_one_of(name, kTranslatedNames);
}

Table parse_table(const DataFile& file, std::string content, const TableHints& hints) {
  Table table = is_json(file.path, content)
                    ? parse_json_table(file.path.string(), std::move(content), hints)
                    : delimited_table(file, content, hints);
  if (table.records.empty()) fail("{} has no records", table.file);
  return table;
}

std::vector<RecordId> record_ids(const Table& table, Names names) {
  for (const std::string_view name : names.empty() ? Names(kRecordIdNames) : names) {
    const auto column =
        std::ranges::find_if(table.names, [&](auto& one) { return same_column_name(one, name); });
    if (column == table.names.end()) continue;
    std::vector<RecordId> ids;
    for (const Record& record : table.records) {
      const Value& id = record.values[column - table.names.begin()];
      ids.push_back({id.text, table.has_lists && !id.is_string && parse_number(id.text)});
    }
    return ids;
  }
  return names.empty() ? std::vector<RecordId>() : record_ids(table);
}

void note_at(const std::string& file, int64_t line, std::string_view message) {
  log(LogLevel::info, std::format("{}:{}: {}", file, line, message));
}

bool same_column_name(std::string_view a, std::string_view b) {
  const auto canonical = [](char c) { return c == ' ' || c == '-' ? '_' : ascii_lower(c); };
  return std::ranges::equal(trim(a), trim(b), {}, canonical, canonical);
}

bool is_one_of(std::string_view name, Names names) {
  return std::ranges::any_of(names, [&](auto one) { return same_column_name(one, name); });
}

bool is_id_name(std::string_view name) {
  return is_one_of(name, kRecordIdNames);
}

}  // namespace mezzo
