#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "io/text/cell.h"
#include "io/text/column_finder.h"
#include "io/text/json_table.h"
#include "io/text/table.h"
#include "io/text/written_list.h"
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

TableHints translation_hints(const TextColumns& chosen, Labels labels, const TextColumns& like) {
  TableHints hints{.may_be_one_column = labels == Labels::ignored, .only_texts = true};
  hints.add_names(kSourceNames);
  hints.add_names(kTargetNames);
  hints.add_names(
      std::to_array<std::string_view>({chosen.text, chosen.label, like.text, like.label}));
  return hints;
}

std::pair<size_t, Column> find_fields(const Table& table, ColumnFinder& columns,
                                      const TextColumns& chosen, Labels labels,
                                      const TextColumns& like) {
  const bool needs_target = labels == Labels::required;
  Column source;
  Column target;
  if (!needs_target && table.names.size() == 1 && table.names.front().empty()) {
    columns.take(source, 0);
    return {0, {}};
  }

  // The names of a trained folder need not be those of a file with one text a record.
  if (needs_target || table.names.size() > 1 || !columns.usual(kSourceNames)) {
    columns.require(source, chosen.text, "--source_lang");
  }
  if (needs_target) columns.require(target, chosen.label, "--target_lang");
  columns.take(target, columns.find(chosen.label));
  columns.take(source, columns.find(like.text));
  columns.take(target, columns.find(like.label));
  columns.take(source, columns.usual(kSourceNames));
  columns.take(target, columns.usual(kTargetNames));

  if (!source || (needs_target && !target)) {
    const std::vector<size_t> left = columns.texts_left();
    // The order of two names, such as "de" and "en", says nothing of the direction.
    if (left.size() == 2 && !source && !target && !columns.has_names()) {
      columns.take(source, left.front());
      columns.take(target, left.back());
    } else if (left.size() == 1) {
      columns.take(source ? target : source, left.front());
    }
  }
  if (!source) {
    columns.refuse("cannot tell which column holds the source", "--source_lang and --target_lang");
  }
  if (needs_target && !target) {
    columns.refuse("cannot tell which column holds the target", "--target_lang");
  }
  return {*source, needs_target ? target : std::nullopt};
}

// pandas writes a list of references into CSV as its text. A target may also just look like one.
void parse_written_references(Table& table, size_t column) {
  const auto is_list = [&](const Record& record) {
    return parse_written_list(record.values[column].text).has_value();
  };
  if (table.has_lists || !std::ranges::all_of(table.records, is_list)) return;
  warn_at(table.file, table.records.front().line,
          "each target is read as a list of references; if the brackets are part of the text, save "
          "the file as JSON Lines");
  for (Record& record : table.records) Cell(table, record, column).parse_list();
}

}  // namespace

Records<Translation> read_translations(const DataFile& file, const TextColumns& chosen,
                                       Labels labels, const TextColumns& like) {
  const std::filesystem::path& path = file.path;
  Table table = read_table(path, translation_hints(chosen, labels, like));
  if (const Column nested = ColumnFinder(table).named("translation")) {
    table = nested_table(std::move(table), *nested);
  }
  ColumnFinder finder(table);
  const auto [source, target] = find_fields(table, finder, chosen, labels, like);
  warn_if_empty(table, source);
  if (target) {
    warn_if_empty(table, *target);
    parse_written_references(table, *target);
  }

  Records<Translation> records{.columns = {.text = column_reference(table, source),
                                           .label = column_reference(table, target)},
                               .unread = finder.unread()};
  records.rows.reserve(table.records.size());
  for (Record& record : table.records) {
    Translation row{.source = Cell(table, record, source).take_text(), .line = record.line};
    if (target) {
      Cell references(table, record, *target);
      row.targets = references.take_texts();
      if (row.targets.empty())
        references.refuse("holds no reference; add one or remove the record");
    }
    records.rows.push_back(std::move(row));
  }
  return records;
}

}  // namespace mezzo
