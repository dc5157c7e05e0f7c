#include <utility>

#include "base/fail.h"
#include "io/limits.h"
#include "io/strings/string_utils.h"
#include "io/text/columns/column_choice.h"
#include "io/text/tables/cell.h"
#include "io/text/tables/table_layout.h"
#include "io/text/tables/text_file.h"
#include "mezzo/io/records.h"

namespace mezzo {
namespace {

// Unless its name or the user says otherwise, a file is prose until a header shows that it is not.
bool is_table(const DataFile& file, std::string_view content, TextRoles& roles) {
  constexpr size_t kSampleBytes = 1 << 20;  // Prose may be one very long line.
  if (is_named_as_table(file) || file.header == true || !roles.text.chosen.empty() ||
      is_json(file.path, content)) {
    return true;
  }
  const TableLayout layout = detect_layout(file, content.substr(0, kSampleBytes), roles.hints());
  return (layout.header && !layout.header_in_doubt) ||
         (is_digits(roles.text.like) && layout.separator == '\t');
}

Records<PlainText> texts_of(Table table, TextRoles& roles) {
  // Naming the column of the texts is word enough that the others are not wanted.
  if (!roles.text.chosen.empty() && roles.pair.chosen.empty())
    roles.pair.chosen = TextColumns::kNone;
  Records<PlainText> records{.unread = roles.find_in(table)};
  records.columns = roles.references(table);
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
  if (records.rows.empty()) fail("{} has no texts", table.file);
  return records;
}

}  // namespace

Records<PlainText> read_plain_texts(const DataFile& file, const TextColumns& chosen,
                                    const TextColumns& like) {
  TextRoles roles(chosen, Labels::ignored, like, LabelKind::one_class);
  std::string content = read_text_file(file, limits::kProseLineBytes);
  if (is_table(file, content, roles)) {
    return texts_of(parse_table(file, std::move(content), roles.hints()), roles);
  }
  Records<PlainText> records;
  int64_t number = 0;
  for (const std::string_view line : split_lines(content)) {
    ++number;
    if (!trim(line).empty()) records.rows.push_back({std::string(trim(line)), number});
  }
  return records;
}

}  // namespace mezzo
