#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "io/strings/written_list.h"
#include "io/text/columns/column_finder.h"
#include "io/text/readers/record_reader.h"
#include "io/text/tables/cell.h"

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
bool holds_written_references(Table& table, size_t column) {
  const auto is_list = [&](const Record& record) {
    return parse_written_list(record.values[column].text).has_value();
  };
  if (table.has_lists || !std::ranges::all_of(table.records, is_list)) return false;
  if (!is_one_of(table.names[column],
                 std::to_array<std::string_view>({"references", "targets", "simplifications"}))) {
    Cell(table, table.records.front(), column)
        .refuse(
            R"(holds lists, which may be references or the very text to write; name it "references", or save the file as JSON Lines)");
  }
  return true;
}

// Settles the columns by the first piece, and takes the records of each.
class TranslationTaker {
 public:
  TranslationTaker(const TextColumns& chosen, Labels labels, const TextColumns& like)
      : source_{"source", "source_lang", chosen.text, like.text, kSourceNames},
        target_{"target",     "target_lang",     chosen.label,    like.label,
                kTargetNames, Role::Holds::text, need_for(labels)},
        hints_(hints_for({&source_, &target_})) {
    hints_.may_be_lines = labels == Labels::ignored;
  }

  const TableHints& hints() const { return hints_; }

  Records<Translation> operator()(Table& table) {
    std::vector<RecordId> ids = record_ids(table);
    if (const Column nested = ColumnFinder(table, {}).named("translation")) {
      table = nested_table(std::move(table), *nested);
    }
    source_.column ? conform_columns(table, names_, hints_) : settle(table);
    Records<Translation> records = about_;
    records.ids = std::move(ids);
    for (Record& record : table.records) {
      Translation row{.source = Cell(table, record, source_).take_text(), .line = record.line};
      if (answers_) {
        Cell cell(table, record, *answers_);
        if (has_written_lists_) cell.parse_list();
        row.targets = cell.take_texts();
        if (row.targets.empty()) cell.refuse("holds no reference; add one or remove the record");
      }
      records.rows.push_back(std::move(row));
    }
    return records;
  }

 private:
  void settle(Table& table) {
    const bool has_targets = target_.need == Role::Need::required;
    // The options name languages, which a file with one text a record need not repeat.
    if (!has_targets && table.names.size() == 1 &&
        (table.names.front().empty() || is_one_of(table.names.front(), kSourceNames))) {
      source_.chosen = "1";
    }
    ColumnFinder finder(table, {&source_, &target_});
    finder.take_usual_names();
    finder.take_by_place_or_content();
    finder.settle();
    if (has_targets) answers_ = target_.column;
    has_written_lists_ = answers_ && holds_written_references(table, *answers_);
    names_ = table.names;
    about_ = {.columns = {.text = column_reference(table, source_.column),
                          .label = column_reference(table, answers_)},
              .unread = finder.unread()};
  }

  Role source_;
  Role target_;
  TableHints hints_;
  Column answers_;
  bool has_written_lists_ = false;
  std::vector<std::string> names_;
  Records<Translation> about_;
};

}  // namespace

RecordReader<Translation> open_translations(const DataFile& file, const TextColumns& chosen,
                                            Labels labels, const TextColumns& like) {
  const TranslationTaker taker(chosen, labels, like);
  return reader_of<Translation>(std::make_shared<TableReader>(file, taker.hints()), taker);
}

Records<Translation> read_translations(const DataFile& file, const TextColumns& chosen,
                                       Labels labels, const TextColumns& like) {
  return read_all(open_translations(file, chosen, labels, like), file);
}

}  // namespace mezzo
