#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "io/text/cell.h"
#include "io/text/column_choice.h"
#include "io/text/label_column.h"
#include "io/text/string_utils.h"
#include "io/text/table.h"
#include "mezzo/io/records.h"

namespace mezzo {
namespace {

// A text with blank lines may wrap its paragraphs.
std::vector<std::string> take_paragraphs(Cell& cell) {
  const std::string text = cell.take_text();
  const std::vector<std::string_view> lines = cell.pieces(trim(text), "\n");
  const auto is_blank = [](std::string_view line) { return trim(line).empty(); };
  const bool wraps = std::ranges::any_of(lines, is_blank);
  std::vector<std::string> paragraphs;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (is_blank(lines[i])) continue;
    if (wraps && i > 0 && !is_blank(lines[i - 1])) {
      paragraphs.back().append("\n").append(lines[i]);
    } else {
      paragraphs.emplace_back(lines[i]);
    }
  }
  return paragraphs;
}

template <typename Label>
void take_texts(Table& table, const ColumnChoice& columns, std::vector<TextRecord<Label>>& rows) {
  for (size_t i = 0; i < rows.size(); ++i) {
    Record& record = table.records[i];
    rows[i].text =
        Cell(table, record, columns.text).take_text("; a list of paragraphs needs --hierarchical");
    if (columns.text_pair) rows[i].text_pair = Cell(table, record, *columns.text_pair).take_text();
  }
}

template <typename Label>
void take_texts(Table& table, const ColumnChoice& columns,
                std::vector<DocumentRecord<Label>>& rows) {
  if (columns.text_pair) {
    fail(
        "{} holds pairs of texts, but --hierarchical takes one list of paragraphs a record; name "
        "it with --text_column_name alone",
        table.file);
  }
  bool has_parts = false;
  for (size_t i = 0; i < rows.size(); ++i) {
    Cell cell(table, table.records[i], columns.text);
    const bool is_list = cell.parse_list();
    std::vector<std::string>& paragraphs = rows[i].paragraphs;
    paragraphs = is_list ? cell.take_texts() : take_paragraphs(cell);
    if (paragraphs.empty()) paragraphs.emplace_back();
    has_parts = has_parts || is_list || paragraphs.size() > 1;
  }
  if (!has_parts) {
    warn_at(table.file, rows.front().line,
            "no text is a list or has a line break, so each is one paragraph");
  }
}

template <typename Row, typename TakeLabels>
Records<Row> read_records(const std::filesystem::path& path, const ColumnRequest& request,
                          TakeLabels take_labels) {
  Table table = read_table(path, text_table_hints(request));
  const ColumnChoice choice = choose_columns(table, request);
  Records<Row> records{.rows = std::vector<Row>(table.records.size()),
                       .columns = choice.references,
                       .unread = choice.unread};
  for (size_t i = 0; i < records.rows.size(); ++i) records.rows[i].line = table.records[i].line;
  if (choice.label) {
    auto labels = take_labels(table, *choice.label);
    for (size_t i = 0; i < labels.size(); ++i) records.rows[i].label = std::move(labels[i]);
  }
  warn_if_empty(table, choice.text);
  take_texts(table, choice, records.rows);
  return records;
}

}  // namespace

Records<LabelledText> read_labelled_texts(const DataFile& file, const TextColumns& chosen,
                                          Labels labels, const TextColumns& like) {
  const std::filesystem::path& path = file.path;
  return read_records<LabelledText>(path, {chosen, labels, like, LabelKind::one_class},
                                    take_classes);
}

Records<ScoredText> read_scored_texts(const DataFile& file, const TextColumns& chosen,
                                      Labels labels, const TextColumns& like) {
  const std::filesystem::path& path = file.path;
  return read_records<ScoredText>(path, {chosen, labels, like, LabelKind::score}, take_scores);
}

Records<MultiLabelledText> read_multi_labelled_texts(const DataFile& file,
                                                     const TextColumns& chosen, Labels labels,
                                                     const TextColumns& like) {
  const std::filesystem::path& path = file.path;
  return read_records<MultiLabelledText>(path, {chosen, labels, like, LabelKind::class_set},
                                         take_class_sets);
}

Records<LabelledDocument> read_labelled_documents(const DataFile& file, const TextColumns& chosen,
                                                  Labels labels, const TextColumns& like) {
  const std::filesystem::path& path = file.path;
  return read_records<LabelledDocument>(path, {chosen, labels, like, LabelKind::one_class},
                                        take_classes);
}

Records<ScoredDocument> read_scored_documents(const DataFile& file, const TextColumns& chosen,
                                              Labels labels, const TextColumns& like) {
  const std::filesystem::path& path = file.path;
  return read_records<ScoredDocument>(path, {chosen, labels, like, LabelKind::score}, take_scores);
}

Records<MultiLabelledDocument> read_multi_labelled_documents(const DataFile& file,
                                                             const TextColumns& chosen,
                                                             Labels labels,
                                                             const TextColumns& like) {
  const std::filesystem::path& path = file.path;
  return read_records<MultiLabelledDocument>(path, {chosen, labels, like, LabelKind::class_set},
                                             take_class_sets);
}

}  // namespace mezzo
