#include "io/strings/written_list.h"

#include <charconv>
#include <cstdint>
#include <memory>
#include <utility>

#include "io/limits.h"
#include "io/strings/string_utils.h"

namespace mezzo {
namespace {

std::optional<char32_t> pop_hex(std::string_view& text, size_t digits) {
  if (text.size() < digits) return std::nullopt;
  uint32_t value = 0;
  const char* begin = std::to_address(text.begin());
  if (std::from_chars(begin, begin + digits, value, 16).ptr != begin + digits) return std::nullopt;
  text.remove_prefix(digits);
  return value;
}

// `text` starts after the backslash.
std::optional<char32_t> pop_escape(std::string_view& text) {
  constexpr std::string_view kLetters = "bfnrt\\/'\"";
  constexpr std::string_view kMeanings = "\b\f\n\r\t\\/'\"";
  if (text.empty()) return std::nullopt;
  const char letter = text.front();
  text.remove_prefix(1);
  if (kLetters.find(letter) != std::string_view::npos) return kMeanings[kLetters.find(letter)];
  if (letter == 'x') return pop_hex(text, 2);
  if (letter != 'u' && letter != 'U') return std::nullopt;

  const char32_t first = pop_hex(text, letter == 'u' ? 4 : 8).value_or(U'\xFFFFFFFF');
  if (first < 0xD800 || (first > 0xDFFF && first <= 0x10FFFF)) return first;
  if (first > 0xDBFF || !text.starts_with("\\u")) return std::nullopt;
  text.remove_prefix(2);
  const char32_t second = pop_hex(text, 4).value_or(0);
  if (second < 0xDC00 || second > 0xDFFF) return std::nullopt;
  return join_surrogates(first, second);
}

std::optional<std::string> pop_string(std::string_view& text) {
  const char quote = text.front();
  if (quote != '"' && quote != '\'') return std::nullopt;
  text.remove_prefix(1);
  std::string item;
  while (!text.empty()) {
    const char c = text.front();
    text.remove_prefix(1);
    if (c == quote) return item;
    if (c != '\\') {
      item += c;
    } else if (const std::optional<char32_t> escaped = pop_escape(text)) {
      append_utf8(*escaped, item);
    } else {
      break;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::vector<std::string>> parse_written_list(std::string_view text) {
  text = trim(text);
  if (!text.starts_with('[') || !text.ends_with(']')) return std::nullopt;
  text = trim(text.substr(1, text.size() - 2));
  std::vector<std::string> items;
  while (!text.empty() && limits::kRecordValues.allows(items.size())) {
    std::optional<std::string> item = pop_string(text);
    if (!item) return std::nullopt;
    items.push_back(std::move(*item));
    text = trim(text);
    if (text.starts_with(',')) text = trim(text.substr(1));
  }
  return items;
}

}  // namespace mezzo
