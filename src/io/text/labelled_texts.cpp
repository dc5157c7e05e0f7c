#include "io/text/labelled_texts.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <unordered_map>
#include <utility>

#include "core/fail.h"
#include "io/text/cell.h"
#include "io/text/column_choice.h"
#include "io/text/string_utils.h"
#include "io/text/table.h"
#include "mezzo/core/log.h"

namespace mezzo {
namespace {

// A comma is a decimal one only if it always is: beside "0,1", the label "1,0" is a list.
bool has_decimal_commas(const Table& table, size_t column) {
  return std::ranges::all_of(table.records, [&](const Record& record) {
    const std::string_view label = trim(record.values[column].text);
    return label.find(',') == std::string_view::npos || label.ends_with(",0") ||
           label.ends_with(",00");
  });
}

// Spreadsheets and pandas write the label 1 as 1.0, 1,0 or 1.00E+00. Codes like 007 and 2E1 stay.
std::string canonical_label(std::string_view label, bool decimal_commas) {
  constexpr double kLargestExactInteger = 0x1p53;
  label = trim(label);
  std::string number(label);
  if (decimal_commas) std::ranges::replace(number, ',', '.');
  const std::optional<double> value = parse_number(number);
  if (!value || number.find_first_of(".+-") == std::string::npos || *value != std::trunc(*value) ||
      std::abs(*value) > kLargestExactInteger) {
    return std::string(label);
  }
  return std::to_string(static_cast<int64_t>(*value));
}

// "NaN" or "#N/A" among numbers would otherwise become a class unnoticed.
void warn_of_words_among_numbers(const std::string& file, const std::vector<LabelledText>& rows) {
  const auto is_word = [](const LabelledText& row) { return !parse_number(row.label); };
  const size_t words = std::ranges::count_if(rows, is_word);
  if (words == 0 || 2 * words >= rows.size()) return;
  const LabelledText& first = *std::ranges::find_if(rows, is_word);
  log(LogLevel::warning,
      std::format(
          "{}:{}: the label {} counts as a class, although most labels are numbers ({} of {} "
          "are not)",
          file, first.line, excerpt(first.label), words, rows.size()));
}

void warn_of_labels_in_two_cases(const std::string& file, const std::vector<LabelledText>& rows) {
  std::unordered_map<std::string, std::string_view> spellings;
  for (const LabelledText& row : rows) {
    const std::string_view first =
        spellings.try_emplace(ascii_lower(row.label), row.label).first->second;
    if (first != row.label) {
      log(LogLevel::warning, std::format("{}:{}: the labels {} and {} count as two classes", file,
                                         row.line, excerpt(first), excerpt(row.label)));
      return;
    }
  }
}

}  // namespace

LabelledTexts read_labelled_texts(const std::filesystem::path& path, const TextColumns& chosen,
                                  Labels labels, const TextColumns& like) {
  Table table = read_table(path, text_table_hints(chosen, labels, like));
  const auto [text, text_pair, label] = choose_columns(table, chosen, labels, like);

  LabelledTexts result;
  result.columns.text = column_reference(table, text);
  if (text_pair) result.columns.text_pair = column_reference(table, *text_pair);
  if (label) result.columns.label = column_reference(table, *label);
  for (size_t column = 0; column < table.names.size(); ++column) {
    if (column != text && column != text_pair && column != label) {
      result.unread.push_back(column_reference(table, column));
    }
  }

  const bool decimal_commas = label && has_decimal_commas(table, *label);
  result.rows.reserve(table.records.size());
  for (Record& record : table.records) {
    LabelledText row{.text = Cell(table, record, text).take_text(), .line = record.line};
    if (text_pair) row.text_pair = Cell(table, record, *text_pair).take_text();
    if (label) {
      row.label = canonical_label(Cell(table, record, *label).take_text(), decimal_commas);
      if (row.label.empty()) {
        fail("{}:{}: the label (column {}) is empty; fill it in or remove the record", table.file,
             record.line, excerpt(result.columns.label));
      }
    }
    result.rows.push_back(std::move(row));
  }
  if (label) {
    warn_of_words_among_numbers(table.file, result.rows);
    warn_of_labels_in_two_cases(table.file, result.rows);
  }
  return result;
}

}  // namespace mezzo
