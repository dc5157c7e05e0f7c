#include <utility>

#include "io/limits.h"
#include "io/strings/string_utils.h"
#include "io/text/columns/column_choice.h"
#include "io/text/readers/record_reader.h"
#include "io/text/tables/cell.h"
#include "io/text/tables/table_layout.h"

namespace mezzo {
namespace {

// Unless its name or the user says otherwise, a file is prose until a header shows that it is not.
bool is_table(const TextStream& text, TextRoles& roles) {
  const DataFile& file = text.file();
  constexpr size_t kSampleBytes = 1 << 20;  // Prose may be one very long line.
  if (is_named_as_table(file) || file.header == true || !roles.text.chosen.empty() ||
      text.is_json() || is_fasttext(text.start())) {
    return true;
  }
  const TableLayout layout =
      detect_layout(file, text.start().substr(0, kSampleBytes), roles.hints());
  return (layout.header && !layout.header_in_doubt) ||
         (is_digits(roles.text.like) && layout.separator == '\t');
}

Records<PlainText> texts_of(Table& table, const TextRoles& roles, Records<PlainText> records) {
  const std::vector<RecordId> ids = record_ids(table);
  for (size_t i = 0; i < table.records.size(); ++i) {
    for (const Role* role : {&roles.text, &roles.pair}) {
      if (!role->column) continue;
      for (std::string& text : Cell(table, table.records[i], *role).take_texts()) {
        records.rows.push_back({std::move(text), table.records[i].line});
        if (!ids.empty()) records.ids.push_back(ids[i]);
      }
    }
  }
  return records;
}

}  // namespace

RecordReader<PlainText> open_plain_texts(const DataFile& file, const TextColumns& chosen,
                                         const TextColumns& like) {
  TextRoles roles(chosen, Labels::ignored, like, LabelKind::one_class);
  auto shards = std::make_unique<Shards>(file, limits::kProseLineBytes);
  TableHints hints = roles.hints();
  hints.is_prose = shards->text() != nullptr && !is_table(*shards->text(), roles);
  const auto tables = std::make_shared<TableReader>(std::move(shards), hints);

  Records<PlainText> about;
  if (hints.is_prose) {
    roles.text.column = 0;
  } else {
    // Naming the column of the texts is word enough that the others are not wanted.
    if (!roles.text.chosen.empty() && roles.pair.chosen.empty())
      roles.pair.chosen = TextColumns::kNone;
    about.unread = roles.find_in(tables->first());
    about.columns = roles.references(tables->first());
  }
  return reader_of<PlainText>(
      tables, [roles, about](Table& table) { return texts_of(table, roles, about); });
}

Records<PlainText> read_plain_texts(const DataFile& file, const TextColumns& chosen,
                                    const TextColumns& like) {
  return read_all(open_plain_texts(file, chosen, like), file);
}

}  // namespace mezzo
