#include "io/text/labels/unlabelled.h"

#include <algorithm>
#include <cstdint>
#include <format>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/shell_word.h"
#include "io/strings/string_utils.h"
#include "io/strings/written_list.h"
#include "io/text/columns/column_choice.h"
#include "io/text/labels/label_column.h"
#include "io/text/tables/cell.h"

namespace mezzo {
namespace {

// A set is unlabelled only as a whole: no loss leaves out single classes.
bool is_unlabelled_set(const Table& table, const Record& record, size_t column,
                       const Unlabelled& none) {
  const Value& value = record.values[column];
  if (value.kind == Value::Kind::text && none.contains(value.text)) return true;
  Record copy{.line = record.line, .values = std::vector<Value>(column + 1)};
  copy.values[column] = value;
  Cell cell(table, copy, column);
  const std::vector<std::string> labels = cell.take_names(",;|");
  const auto count = std::ranges::count_if(labels, [&](auto& one) { return none.contains(one); });
  if (count > 0 && count < std::ssize(labels)) {
    cell.refuse("holds labels beside one that means \"none\"; remove that one, or the others");
  }
  return count > 0;
}

// For a set, an empty cell is the empty set.
bool is_blank_label(const Value& value, LabelKind kind) {
  if (value.kind != Value::Kind::text) return value.kind == Value::Kind::null;
  if (kind == LabelKind::score) return value.text.find_first_of("0123456789") == std::string::npos;
  return kind == LabelKind::one_class && normalized_label(value.text).empty();
}

// Gives one option for all the cells that hold no class, or no number.
void refuse_blank_labels(Table& table, size_t column, LabelKind kind, const Unlabelled& none) {
  constexpr size_t kMostMarks = 5;  // More are the sign of a wrong column.
  std::vector<std::string> marks;
  Record* first = nullptr;
  for (Record& record : table.records) {
    const Value& value = record.values[column];
    if (!is_blank_label(value, kind)) continue;
    const std::string label = normalized_label(value.text);
    if (std::ranges::count(marks, label) > 0) continue;
    if (marks.size() == kMostMarks) return;
    marks.push_back(label);
    if (!first) first = &record;
  }
  if (!first) return;
  std::string problem =
      first->values[column].kind == Value::Kind::null ? "is missing or null" : "is empty";
  if (!marks.front().empty()) {
    problem = std::format("holds {}, which is not a finite number", excerpt(marks.front()));
  }
  Cell(table, *first, column)
      .refuse(std::format("{}. To leave out the records that have no label, pass {}", problem,
                          none.option_with(marks)));
}

// Beside -80, the number -100 may well be a score.
void refuse_score_of_minus_100(Table& table, size_t column, const Unlabelled& none) {
  constexpr double kNear = -10;
  Record* marked = nullptr;
  bool is_in_scale = false;
  for (Record& record : table.records) {
    const std::string label = canonical_label(record.values[column].text, true);
    if (label != Unlabelled::kAlways) {
      const double score = parse_number(label.substr(0, label.find(','))).value_or(0);
      is_in_scale = is_in_scale || (score <= kNear && !none.is_given(label));
    } else if (!marked) {
      marked = &record;
    }
  }
  if (!marked || !is_in_scale) return;
  Cell(table, *marked, column)
      .refuse(std::format(
          "holds -100, which means \"none\", but other scores reach far below 0 too. Pass {} to "
          "leave such records out, or {} if it is a score",
          none.option_with({"-100"}), none.option_with({"none"})));
}

}  // namespace

Unlabelled::Unlabelled(const std::optional<std::string>& option) {
  if (!option) return;
  given_ = parse_written_list(*option).value_or(std::vector{*option});
  for (std::string& label : given_) label = canonical_label(label);
}

bool Unlabelled::is_given(std::string_view label) const {
  return !given_.empty() && std::ranges::count(given_, canonical_label(label)) > 0;
}

bool Unlabelled::contains(std::string_view label) const {
  return is_given(label) || canonical_label(label) == kAlways;
}

std::string Unlabelled::option_with(const std::vector<std::string>& labels) const {
  std::vector<std::string> all = given_;
  all.insert(all.end(), labels.begin(), labels.end());
  return message("@unlabelled={}",
                 shell_word(all.size() == 1 ? all.front() : nlohmann::json(all).dump()));
}

int64_t drop_unlabelled(Table& table, size_t column, LabelKind kind,
                        const std::optional<std::string>& unlabelled) {
  const Unlabelled none(unlabelled);
  const bool keeps_minus_100 = kind == LabelKind::score && none.is_given("none");
  if (kind == LabelKind::score && !keeps_minus_100 && !none.is_given(Unlabelled::kAlways)) {
    refuse_score_of_minus_100(table, column, none);
  }
  const size_t dropped = std::erase_if(table.records, [&](const Record& record) {
    const Value& value = record.values[column];
    if (value.kind == Value::Kind::null) return none.is_given("") || none.is_given("null");
    if (kind == LabelKind::class_set) return is_unlabelled_set(table, record, column, none);
    if (value.kind != Value::Kind::text) return false;
    const bool decimal_comma = value.text.ends_with(",0") || value.text.ends_with(",00");
    const std::string label = canonical_label(value.text, decimal_comma);
    return keeps_minus_100 ? none.is_given(label) : none.contains(label);
  });
  refuse_blank_labels(table, column, kind, none);
  return static_cast<int64_t>(dropped);
}

}  // namespace mezzo
