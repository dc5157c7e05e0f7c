#include <algorithm>
#include <array>
#include <format>
#include <optional>

#include "io/text/cell.h"
#include "io/text/label_column.h"
#include "io/text/string_utils.h"

namespace mezzo {
namespace {

// The value of `text` if `decimal` is its decimal mark and `thousands` groups its digits by three.
std::optional<double> parse_with(std::string text, char decimal, char thousands) {
  const size_t begin = std::min(text.find_first_not_of("+-"), text.size());
  const size_t end = std::min(text.find(decimal), text.size());
  if (const size_t first = text.find(thousands); first != std::string::npos) {
    if (first == begin || first > begin + 3 || text[begin] == '0') return std::nullopt;
    for (size_t i = first; i < text.size(); ++i) {
      const bool starts_group = i < end && (i - first) % 4 == 0;
      if ((text[i] == thousands) != starts_group) return std::nullopt;
    }
    if ((end - first) % 4 != 0) return std::nullopt;
    std::erase(text, thousands);
  }
  std::ranges::replace(text, decimal, '.');
  return parse_number(text);
}

// With an ASCII minus sign and ASCII spaces, which spreadsheets of some locales do not write.
std::string in_ascii(std::string_view spelling) {
  std::string text;
  while (!spelling.empty()) {
    char32_t c = pop_code_point(spelling).value_or(kReplacementCharacter);
    if (c == U'\u2212') c = U'-';
    if (c == U'\u00A0' || c == U'\u202F') c = U' ';
    append_utf8(c, text);
  }
  return std::string(trim(text));
}

// The two readings of a number. Both exist and differ for 1,234 and 1.234.
struct Readings {
  explicit Readings(std::string_view spelling)
      : text(in_ascii(spelling)),
        point(parse_with(text, '.', holds(' ') ? ' ' : ',')),
        comma(parse_with(text, ',', holds(' ') ? ' ' : '.')) {}

  bool holds(char mark) const { return text.find(mark) != std::string::npos; }

  std::string text;
  std::optional<double> point;
  std::optional<double> comma;
};

// What the numbers that have only one reading say of the column.
struct Custom {
  bool decimal_point = false;
  bool decimal_comma = false;
  bool thousands = false;

  void learn(const Readings& number) {
    if (number.point.has_value() == number.comma.has_value()) return;
    (number.point ? decimal_point : decimal_comma) = true;
    thousands = thousands || number.holds(number.point ? ',' : '.');
  }

  // A mark separates thousands only if it plainly does so elsewhere.
  std::optional<double> value_of(const Readings& number) const {
    if (!number.point || !number.comma || number.point == number.comma) {
      return number.point ? number.point : number.comma;
    }
    if (decimal_point && decimal_comma) return std::nullopt;
    if (decimal_comma) return number.holds(',') || thousands ? number.comma : std::nullopt;
    return number.holds('.') || thousands ? number.point : std::nullopt;
  }
};

// Beside 987, the number 1.234 may come from a locale that writes thousands so.
void warn_of_points_among_hundreds(const Table& table, const std::vector<Readings>& numbers) {
  const auto dotted = std::ranges::find_if(numbers, [](auto& number) { return number.holds('.'); });
  const auto is_hundreds = [](const Readings& number) {
    return number.text.size() == 3 && is_digits(number.text);
  };
  if (dotted != numbers.end() && std::ranges::any_of(numbers, is_hundreds)) {
    warn_at(table.file, table.records[dotted - numbers.begin()].line,
            std::format("the point in {} is read as a decimal one; if it separates thousands, "
                        "remove it",
                        excerpt(dotted->text)));
  }
}

void warn_of_total_row(const Table& table) {
  constexpr auto kTotals = std::to_array<std::string_view>({"total", "sum", "average", "mean"});
  const Record& last = table.records.back();
  const auto total = std::ranges::find_if(
      last.values, [&](const Value& value) { return is_one_of(value.text, kTotals); });
  if (total != last.values.end()) {
    warn_at(table.file, last.line,
            std::format("the row {} counts as a record; if it sums up the others, remove it",
                        excerpt(total->text)));
  }
}

}  // namespace

std::vector<double> take_scores(Table& table, size_t column) {
  warn_of_total_row(table);
  std::vector<Readings> numbers;
  Custom custom;
  for (Record& record : table.records) {
    Cell cell(table, record, column);
    const Readings& number = numbers.emplace_back(cell.take_text());
    if (!number.point && !number.comma) {
      cell.refuse(
          std::format("holds {}, which is not a finite number; correct or remove the record",
                      excerpt(number.text)));
    }
    custom.learn(number);
  }
  std::vector<double> scores;
  for (size_t i = 0; i < numbers.size(); ++i) {
    const std::optional<double> score = custom.value_of(numbers[i]);
    if (!score) {
      Cell(table, table.records[i], column)
          .refuse(std::format("holds {}, whose separator may mark decimals or thousands; write "
                              "the numbers with decimal points and no thousands separators",
                              excerpt(numbers[i].text)));
    }
    scores.push_back(*score);
  }
  if (!custom.decimal_point && !custom.decimal_comma) warn_of_points_among_hundreds(table, numbers);
  return scores;
}

}  // namespace mezzo
