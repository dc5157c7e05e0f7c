#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/letter_case.h"
#include "io/limits.h"
#include "io/text/cell.h"
#include "io/text/column_choice.h"
#include "io/text/row_splitter.h"
#include "io/text/string_utils.h"
#include "io/text/table.h"
#include "io/text/table_layout.h"
#include "io/text/text_file.h"
#include "mezzo/io/records.h"

namespace mezzo {
namespace {

// Under any other extension, a table must show itself by a header that nearly all rows follow.
bool is_table(const std::filesystem::path& path, std::string_view content,
              const ColumnRequest& request, const TableHints& hints) {
  constexpr size_t kSampleRows = 100;
  constexpr size_t kSampleBytes = 1 << 20;
  const std::string extension = ascii_lower(path.extension().string());
  if (extension == ".csv" || extension == ".tsv" || !request.chosen.text.empty() ||
      is_json(path, content)) {
    return true;
  }
  if (content.size() > kSampleBytes) {  // Prose may be one very long line.
    const size_t end = content.rfind('\n', kSampleBytes);
    if (end == std::string_view::npos) return false;
    content = content.substr(0, end);
  }
  const TableLayout layout = detect_layout(content, hints);
  const std::vector<Row> rows = RowSplitter(content, layout.separator).read(kSampleRows);
  const size_t fitting =
      std::ranges::count(rows, layout.usual_cells, [](const Row& row) { return row.cells.size(); });
  if (!layout.header || layout.header_is_guess) {
    return is_digits(request.like.text) && layout.separator == '\t' && fitting == rows.size();
  }
  const Row& header = rows[*layout.header];
  if (header.cells.size() == 1) return *layout.header == 0 && header.cells.front() == "text";
  const auto names_text = [&](const std::string& cell) {
    return is_text_name(cell) || same_column_name(cell, request.like.text);
  };
  const bool spaced = header.source.find(std::string{layout.separator, ' '}) != std::string::npos;
  return !spaced && header.cells.size() == layout.usual_cells &&
         std::ranges::any_of(header.cells, names_text) &&
         10 * fitting >= 9 * (rows.size() - *layout.header);
}

Records<PlainText> texts_of(Table table, const ColumnRequest& request) {
  const ColumnChoice choice = choose_columns(table, request);
  warn_if_empty(table, choice.text);
  Records<PlainText> records{.columns = choice.references, .unread = choice.unread};
  for (Record& record : table.records) {
    for (const Column column : {Column(choice.text), choice.text_pair}) {
      if (!column) continue;
      for (std::string& text : Cell(table, record, *column).take_texts()) {
        records.rows.push_back({std::move(text), record.line});
      }
    }
  }
  return records;
}

Records<PlainText> lines_of(std::string_view content) {
  Records<PlainText> records;
  int64_t number = 0;
  for (const std::string_view line : split_lines(content)) {
    ++number;
    if (!trim(line).empty()) records.rows.push_back({std::string(trim(line)), number});
  }
  return records;
}

}  // namespace

Records<PlainText> read_plain_texts(const DataFile& file, const TextColumns& chosen,
                                    const TextColumns& like) {
  const std::filesystem::path& path = file.path;
  const ColumnRequest request{chosen, Labels::ignored, like};
  const TableHints hints = text_table_hints(request);
  std::string content = read_text_file(path, limits::kProseLineBytes);
  Records<PlainText> records = is_table(path, content, request, hints)
                                   ? texts_of(parse_table(path, std::move(content), hints), request)
                                   : lines_of(content);
  if (records.rows.empty()) fail("{} is empty", path.string());
  return records;
}

}  // namespace mezzo
