#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "base/join.h"
#include "io/strings/string_utils.h"
#include "io/text/columns/column_choice.h"
#include "io/text/labels/label_column.h"
#include "io/text/labels/label_history.h"
#include "io/text/labels/stated_classes.h"
#include "io/text/readers/record_reader.h"
#include "io/text/tables/cell.h"
#include "mezzo/core/log.h"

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

// Follows a file's labels, to refuse a last row that sums them up.
class TotalRow {
 public:
  void check(const Table& table, size_t label) {
    for (const Record& record : table.records) {
      std::string number = record.values[label].text;
      std::ranges::replace(number, ',', '.');
      sum_ += std::exchange(last_, parse_number(number).value_or(0));
      ++rows_;
    }
    if (!table.is_last) return;
    // The word alone may be a text, such as the review "average".
    constexpr auto kTotals = std::to_array<std::string_view>({"total", "sum", "average", "mean"});
    const auto is_total = [&](const Value& value) { return is_one_of(value.text, kTotals); };
    const auto is_last = [&](double value) {
      return std::abs(last_ - value) < 0.01 * std::abs(value);
    };
    if (std::ranges::any_of(table.records.back().values, is_total) &&
        (is_last(sum_) || is_last(sum_ / (rows_ - 1)))) {
      fail("{}:{}: this row seems to sum up the others; remove it, or move it up if it is a record",
           table.file, table.records.back().line);
    }
    *this = {};
  }

 private:
  double last_ = 0;
  double sum_ = 0;
  double rows_ = 0;
};

template <class Label>
constexpr auto label_kind_and_taker() {
  if constexpr (std::is_same_v<Label, std::string>) {
    return std::pair(LabelKind::one_class, &take_classes);
  } else if constexpr (std::is_same_v<Label, double>) {
    return std::pair(LabelKind::score, &take_scores);
  } else {
    return std::pair(LabelKind::class_set, &take_class_sets);
  }
}

// Settles the columns by the first piece, and takes the records of each.
template <class Row>
class LabelledTaker {
 public:
  using Label = decltype(Row::label);

  LabelledTaker(DataFile file, TextRoles roles, std::function<void(Table&)> prepare)
      : file_(std::move(file)), roles_(std::move(roles)), prepare_(std::move(prepare)) {}

  Records<Row> operator()(Table& table) {
    if (prepare_) prepare_(table);
    const bool is_first = !std::exchange(is_settled_, true);
    if (is_first) find_class_columns(table);
    if (!class_columns_.empty()) join_class_columns(table, class_columns_);
    if (is_first) {
      about_.unread = roles_.find_in(table);
      about_.columns = roles_.references(table);
    }
    Records<Row> records = about_;
    const Column label = roles_.label.need == Role::Need::required ? roles_.label.column : Column();
    if (label) {
      total_.check(table, *label);
      if (roles_.kind != LabelKind::score && class_columns_.empty()) {
        records.class_names = name_classes(table, *label, file_);
      }
      records.unlabelled = drop_unlabelled(table, *label, roles_.kind, file_.unlabelled);
    }
    if (table.records.empty()) return records;
    records.ids = record_ids(table);
    records.rows.resize(table.records.size());
    if (label) {
      std::vector<Label> labels = labels_.take(table, *label);
      for (size_t i = 0; i < labels.size(); ++i) records.rows[i].label = std::move(labels[i]);
    }
    for (size_t i = 0; i < records.rows.size(); ++i) {
      records.rows[i].line = table.records[i].line;
      take_texts(table, table.records[i], roles_, records.rows[i]);
    }
    return records;
  }

 private:
  void find_class_columns(const Table& table) {
    Role& label = roles_.label;
    const auto is_like = [&](const std::string& name) {
      return !name.empty() && name == label.like;
    };
    if (roles_.kind != LabelKind::class_set || label.need != Role::Need::required ||
        (label.chosen.empty() && std::ranges::any_of(table.names, is_like))) {
      return;
    }
    class_columns_ = class_columns(table, label.chosen, label.usual);
    if (class_columns_.empty()) return;
    label.chosen = std::to_string(table.names.size() - class_columns_.size() + 1);
    for (const size_t column : class_columns_) about_.class_names.push_back(table.names[column]);
    log(LogLevel::info, std::format("{}: each of these columns is a class: {}", table.file,
                                    join(about_.class_names, 40)));
  }

  DataFile file_;
  TextRoles roles_;
  std::function<void(Table&)> prepare_;
  bool is_settled_ = false;
  std::vector<size_t> class_columns_;
  Records<Row> about_;
  TotalRow total_;
  LabelHistory<Label> labels_{label_kind_and_taker<Label>().second};
};

}  // namespace

template <class Row>
RecordReader<Row> open_records(const DataFile& file, const TextColumns& chosen, Labels labels,
                               const TextColumns& like) {
  TextRoles roles(chosen, labels, like, label_kind_and_taker<decltype(Row::label)>().first);
  if constexpr (requires { Row::paragraphs; }) {
    if (!roles.pair.chosen.empty() && roles.pair.need == Role::Need::required) {
      fail("{}: @hierarchical takes no pairs; pass @text_pair_column_name=none",
           file.path.string());
    }
    roles.pair.need = Role::Need::impossible;
  }
  return reader_of<Row>(std::make_shared<TableReader>(file, roles.hints()),
                        LabelledTaker<Row>(file, roles, {}));
}

RecordReader<ScoredText> open_scored_texts(std::shared_ptr<TableReader> tables,
                                           const DataFile& file, const TextRoles& roles,
                                           std::function<void(Table&)> prepare) {
  return reader_of<ScoredText>(std::move(tables),
                               LabelledTaker<ScoredText>(file, roles, std::move(prepare)));
}

bool holds_paragraphs(const DataFile& file, const TextColumns& chosen) {
  TextRoles roles(chosen, Labels::ignored, {}, LabelKind::one_class);
  TableReader tables(file, roles.hints());
  const Table& table = tables.first();
  ColumnFinder(table, {&roles.text}).take_usual_names();
  const Column text = roles.text.column;
  return text && table.records.front().values[*text].kind == Value::Kind::list;
}

void refuse_without_rows(const std::string& file, int64_t unlabelled) {
  if (unlabelled == 0) fail("{} has no texts", file);
  fail("{}: none of its {} records has a label; it can be a @test_file for predict", file,
       unlabelled);
}

Records<LabelledText> read_labelled_texts(const DataFile& file, const TextColumns& chosen,
                                          Labels labels, const TextColumns& like) {
  return read_all(open_records<LabelledText>(file, chosen, labels, like), file);
}

Records<ScoredText> read_scored_texts(const DataFile& file, const TextColumns& chosen,
                                      Labels labels, const TextColumns& like) {
  return read_all(open_records<ScoredText>(file, chosen, labels, like), file);
}

Records<MultiLabelledText> read_multi_labelled_texts(const DataFile& file,
                                                     const TextColumns& chosen, Labels labels,
                                                     const TextColumns& like) {
  return read_all(open_records<MultiLabelledText>(file, chosen, labels, like), file);
}

Records<LabelledDocument> read_labelled_documents(const DataFile& file, const TextColumns& chosen,
                                                  Labels labels, const TextColumns& like) {
  return read_all(open_records<LabelledDocument>(file, chosen, labels, like), file);
}

Records<ScoredDocument> read_scored_documents(const DataFile& file, const TextColumns& chosen,
                                              Labels labels, const TextColumns& like) {
  return read_all(open_records<ScoredDocument>(file, chosen, labels, like), file);
}

Records<MultiLabelledDocument> read_multi_labelled_documents(const DataFile& file,
                                                             const TextColumns& chosen,
                                                             Labels labels,
                                                             const TextColumns& like) {
  return read_all(open_records<MultiLabelledDocument>(file, chosen, labels, like), file);
}

template OpenRecords<LabelledText> open_records;
template OpenRecords<ScoredText> open_records;
template OpenRecords<MultiLabelledText> open_records;
template OpenRecords<LabelledDocument> open_records;
template OpenRecords<ScoredDocument> open_records;
template OpenRecords<MultiLabelledDocument> open_records;

}  // namespace mezzo
