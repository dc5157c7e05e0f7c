#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "io/strings/string_utils.h"
#include "io/text/columns/column_choice.h"
#include "io/text/labels/label_column.h"
#include "io/text/tables/cell.h"
#include "io/text/tables/text_file.h"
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
void take_texts(const Table& table, Record& record, const TextRoles& roles,
                TextRecord<Label>& row) {
  row.text =
      Cell(table, record, roles.text).take_text("; a list of paragraphs needs @hierarchical");
  if (roles.pair.column) row.text_pair = Cell(table, record, roles.pair).take_text();
}

template <typename Label>
void take_texts(const Table& table, Record& record, const TextRoles& roles,
                DocumentRecord<Label>& row) {
  Cell cell(table, record, roles.text);
  row.paragraphs = cell.parse_list() ? cell.take_texts() : take_paragraphs(cell);
  if (row.paragraphs.empty()) row.paragraphs.emplace_back();
}

// The word alone may be a text, such as the review "average".
void refuse_total_row(const Table& table, size_t label) {
  constexpr auto kTotals = std::to_array<std::string_view>({"total", "sum", "average", "mean"});
  const auto is_total = [&](const Value& value) { return is_one_of(value.text, kTotals); };
  if (std::ranges::none_of(table.records.back().values, is_total)) return;
  double last = 0;
  double sum = 0;
  for (const Record& record : table.records) {
    std::string number = record.values[label].text;
    std::ranges::replace(number, ',', '.');
    sum += std::exchange(last, parse_number(number).value_or(0));
  }
  const auto is_last = [&](double value) {
    return std::abs(last - value) < 0.01 * std::abs(value);
  };
  if (is_last(sum) || is_last(sum / static_cast<double>(table.records.size() - 1))) {
    fail("{}:{}: this row seems to sum up the others; remove it, or move it up if it is a record",
         table.file, table.records.back().line);
  }
}

template <typename Row, typename TakeLabels>
Records<Row> read_records(const DataFile& file, TextRoles roles, TakeLabels take_labels,
                          std::optional<Table> parsed = {}) {
  if constexpr (requires { Row::paragraphs; }) {
    if (!roles.pair.chosen.empty() && roles.pair.need == Role::Need::required) {
      fail("{}: @hierarchical takes no pairs; pass @text_pair_column_name=none",
           file.path.string());
    }
    roles.pair.need = Role::Need::impossible;
  }
  Table table =
      parsed ? *std::move(parsed) : parse_table(file, read_text_file(file), roles.hints());
  Records<Row> records{.unread = roles.find_in(table)};
  records.columns = roles.references(table);
  const Column label = roles.label.need == Role::Need::required ? roles.label.column : Column();
  if (label) {
    refuse_total_row(table, *label);
    records.unlabelled = drop_unlabelled(table, *label, roles.kind, file.unlabelled);
  }
  records.ids = record_ids(table);
  records.rows.resize(table.records.size());
  if (label) {
    auto labels = take_labels(table, *label);
    for (size_t i = 0; i < labels.size(); ++i) records.rows[i].label = std::move(labels[i]);
  }
  for (size_t i = 0; i < records.rows.size(); ++i) {
    records.rows[i].line = table.records[i].line;
    take_texts(table, table.records[i], roles, records.rows[i]);
  }
  return records;
}

}  // namespace

Records<LabelledText> read_labelled_texts(const DataFile& file, const TextColumns& chosen,
                                          Labels labels, const TextColumns& like) {
  return read_records<LabelledText>(file, {chosen, labels, like, LabelKind::one_class},
                                    take_classes);
}

Records<ScoredText> read_scored_texts(const DataFile& file, const TextColumns& chosen,
                                      Labels labels, const TextColumns& like) {
  return read_records<ScoredText>(file, {chosen, labels, like, LabelKind::score}, take_scores);
}

Records<ScoredText> scored_texts_in(Table table, const DataFile& file, const TextRoles& roles) {
  return read_records<ScoredText>(file, roles, take_scores, std::move(table));
}

Records<MultiLabelledText> read_multi_labelled_texts(const DataFile& file,
                                                     const TextColumns& chosen, Labels labels,
                                                     const TextColumns& like) {
  return read_records<MultiLabelledText>(file, {chosen, labels, like, LabelKind::class_set},
                                         take_class_sets);
}

Records<LabelledDocument> read_labelled_documents(const DataFile& file, const TextColumns& chosen,
                                                  Labels labels, const TextColumns& like) {
  return read_records<LabelledDocument>(file, {chosen, labels, like, LabelKind::one_class},
                                        take_classes);
}

Records<ScoredDocument> read_scored_documents(const DataFile& file, const TextColumns& chosen,
                                              Labels labels, const TextColumns& like) {
  return read_records<ScoredDocument>(file, {chosen, labels, like, LabelKind::score}, take_scores);
}

Records<MultiLabelledDocument> read_multi_labelled_documents(const DataFile& file,
                                                             const TextColumns& chosen,
                                                             Labels labels,
                                                             const TextColumns& like) {
  return read_records<MultiLabelledDocument>(file, {chosen, labels, like, LabelKind::class_set},
                                             take_class_sets);
}

}  // namespace mezzo
