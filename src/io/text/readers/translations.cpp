#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "io/strings/written_list.h"
#include "io/text/columns/column_finder.h"
#include "io/text/tables/cell.h"
#include "io/text/tables/text_file.h"
#include "mezzo/io/records.h"

namespace mezzo {
namespace {

constexpr auto kSourceNames =
    std::to_array<std::string_view>({"source", "src", "source_text", "input", "input_text", "text",
                                     "original", "complex", "com", "article", "document"});
constexpr auto kTargetNames = std::to_array<std::string_view>(
    {"target", "targets", "tgt", "trg", "target_text", "output", "output_text", "translation",
     "reference", "references", "simple", "sim", "simplification", "simplifications", "summary",
     "highlights"});

// pandas writes a list of references into CSV as its text, but a target may also just look like
// one.
void parse_written_references(Table& table, size_t column) {
  const auto is_list = [&](const Record& record) {
    return parse_written_list(record.values[column].text).has_value();
  };
  if (table.has_lists || !std::ranges::all_of(table.records, is_list)) return;
  if (!is_one_of(table.names[column],
                 std::to_array<std::string_view>({"references", "targets", "simplifications"}))) {
    Cell(table, table.records.front(), column)
        .refuse(
            R"(holds lists, which may be references or the very text to write; name it "references", or save the file as JSON Lines)");
  }
  for (Record& record : table.records) Cell(table, record, column).parse_list();
}

}  // namespace

Records<Translation> read_translations(const DataFile& file, const TextColumns& chosen,
                                       Labels labels, const TextColumns& like) {
  Role source{"source", "source_lang", chosen.text, like.text, kSourceNames};
  Role target{"target",     "target_lang",     chosen.label,    like.label,
              kTargetNames, Role::Holds::text, need_for(labels)};
  TableHints hints = hints_for({&source, &target});
  hints.may_be_lines = labels == Labels::ignored;
  Table table = parse_table(file, read_text_file(file), hints);
  Records<Translation> records{.ids = record_ids(table)};
  if (const Column nested = ColumnFinder(table, {}).named("translation")) {
    table = nested_table(std::move(table), *nested);
  }
  // The options name languages, which a file with one text a record need not repeat.
  if (labels == Labels::ignored && table.names.size() == 1 &&
      (table.names.front().empty() || is_one_of(table.names.front(), kSourceNames))) {
    source.chosen = "1";
  }
  ColumnFinder finder(table, {&source, &target});
  finder.take_usual_names();
  finder.take_by_place_or_content();
  finder.settle();
  const Column answers = labels == Labels::required ? target.column : Column();
  if (answers) parse_written_references(table, *answers);

  records.columns = {.text = column_reference(table, source.column),
                     .label = column_reference(table, answers)};
  records.unread = finder.unread();
  records.rows.reserve(table.records.size());
  for (Record& record : table.records) {
    Translation row{.source = Cell(table, record, source).take_text(), .line = record.line};
    if (answers) {
      Cell cell(table, record, *answers);
      row.targets = cell.take_texts();
      if (row.targets.empty()) cell.refuse("holds no reference; add one or remove the record");
    }
    records.rows.push_back(std::move(row));
  }
  return records;
}

}  // namespace mezzo
