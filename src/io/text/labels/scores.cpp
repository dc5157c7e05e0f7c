#include <algorithm>
#include <format>
#include <optional>

#include "io/strings/string_utils.h"
#include "io/text/labels/label_column.h"
#include "io/text/tables/cell.h"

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
  bool hundreds = false;  // Beside 987, the point in 1.234 may well separate thousands.

  void learn(const Readings& number) {
    hundreds |= number.text.size() == 3 && is_digits(number.text);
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
    if (hundreds && !decimal_point) return std::nullopt;
    return number.holds('.') || thousands ? number.point : std::nullopt;
  }
};

}  // namespace

std::vector<double> take_scores(Table& table, size_t column) {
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
  custom.hundreds &= !table.has_lists;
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
  return scores;
}

}  // namespace mezzo
