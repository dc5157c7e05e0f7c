#include "io/text/columns/column_profile.h"

#include <cmath>
#include <unordered_set>

#include "io/strings/string_utils.h"

namespace mezzo {
namespace {

constexpr size_t kMaxMeanLabelBytes = 64;
constexpr size_t kTooFewToRepeat = 8;
constexpr size_t kTellingBytes = 200;  // Of a cell, to tell what kind of text it is.

// Thai, Lao, Chinese, Japanese and their like put no spaces between words.
double unspaced_words(std::string_view cell) {
  constexpr double kLettersInAWord = 3;
  int letters = 0;
  while (!cell.empty()) {
    const char32_t c = pop_code_point(cell).value_or(0);
    if ((c >= 0x0E00 && c < 0x10A0) || (c >= 0x3040 && c < 0xA000)) ++letters;
  }
  return letters / kLettersInAWord;
}

// A piece with a digit counts against the others, so that a date has no words.
double count_words(std::string_view cell) {
  const double unspaced = unspaced_words(cell);
  double words = 0;
  while (!cell.empty()) {
    const std::string_view piece = pop_piece(cell, " ");
    if (!piece.empty())
      words += piece.find_first_of("0123456789") == std::string_view::npos ? 1 : -1;
  }
  return std::max(words, unspaced);
}

bool is_code(std::string_view cell) {
  return std::ranges::all_of(cell, [](unsigned char c) { return c > ' ' && c < 0x80; }) &&
         cell.find_first_of("0123456789_#/:") != std::string_view::npos;
}

}  // namespace

bool is_phrase(std::string_view cell) {
  return cell.find(' ') != std::string_view::npos || unspaced_words(cell) >= 2;
}

ColumnProfile::ColumnProfile(std::span<const std::string_view> cells) {
  std::unordered_set<std::string_view> seen;
  for (const std::string_view padded : cells) {
    const std::string_view cell = trim(padded);
    if (cell.empty()) continue;
    ++filled_;
    if (is_numeric(cell)) ++numbers_;
    const double value = parse_number(cell).value_or(-1);
    if (value == 0 || value == 1) ++bits_;
    if (value != std::trunc(value)) ++fractions_;
    const std::string_view start = cell.substr(0, kTellingBytes);
    if (is_phrase(start)) ++phrases_;
    if (is_code(start)) ++codes_;
    words_ += count_words(start);
    bytes_ += cell.size();
    seen.insert(cell);
  }
  distinct_ = seen.size();
}

bool ColumnProfile::could_be_labels() const {
  if (empty() || bytes_ > kMaxMeanLabelBytes * filled_) return false;
  if (repeats(2)) return true;
  return !mostly_phrases() && (distinct_ < filled_ || filled_ <= kTooFewToRepeat);
}

bool ColumnProfile::more_like_labels_than(const ColumnProfile& other) const {
  if (!could_be_labels() || !other.could_be_labels()) return could_be_labels();
  if (numeric() != other.numeric()) return numeric();
  if (mostly_phrases() != other.mostly_phrases()) return other.mostly_phrases();
  return distinct_ < other.distinct_ || (distinct_ == other.distinct_ && 2 * bytes_ < other.bytes_);
}

}  // namespace mezzo
