#include "io/strings/string_utils.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <system_error>

#include "io/limits.h"

namespace mezzo {

std::optional<char32_t> pop_code_point(std::string_view& text) {
  utf8proc_int32_t code_point = 0;
  const utf8proc_ssize_t length = utf8proc_iterate(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code_point);
  text.remove_prefix(length > 0 ? length : 1);
  return length > 0 ? std::optional<char32_t>(code_point) : std::nullopt;
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    if (!pop_code_point(text)) return false;
  }
  return true;
}

int64_t count_code_points(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; });
}

void append_utf8(char32_t code_point, std::string& text) {
  if (code_point < 0x80) {
    text.push_back(static_cast<char>(code_point));
    return;
  }
  std::array<utf8proc_uint8_t, 4> bytes{};
  const utf8proc_ssize_t length =
      utf8proc_encode_char(static_cast<utf8proc_int32_t>(code_point), bytes.data());
  text.append(bytes.begin(), bytes.begin() + length);
}

std::string_view pop_piece(std::string_view& text, std::string_view separators) {
  // find is memchr, and find_first_of a loop.
  const std::string_view piece = text.substr(
      0, separators.size() == 1 ? text.find(separators.front()) : text.find_first_of(separators));
  text.remove_prefix(std::min(piece.size() + 1, text.size()));
  return piece;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators,
                                    size_t max_pieces) {
  std::vector<std::string_view> pieces;
  while (pieces.size() < max_pieces) {
    const size_t size = text.size();
    if (pieces.emplace_back(pop_piece(text, separators)).size() == size) return pieces;
  }
  pieces.push_back(text);
  return pieces;
}

std::vector<std::string_view> split_lines(std::string_view text) {
  std::vector<std::string_view> lines = split(text, "\n");
  if (lines.back().empty()) lines.pop_back();
  return lines;
}

int64_t last_line(std::string_view text) {
  return 1 + std::ranges::count(text, '\n');
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  result.append(text);
  return result;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\n\v\f\r";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::optional<double> parse_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const char* end = std::to_address(text.end());
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, value);
  if (error != std::errc() || stop != end || !std::isfinite(value)) return std::nullopt;
  return value;
}

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

bool is_numeric(std::string_view text) {
  if (text.find_first_not_of("0123456789.,+-eE ") != std::string_view::npos) return false;
  return std::ranges::all_of(
             split(text, ".,", limits::kRecordValues.most),
             [&](std::string_view piece) { return parse_number(trim(piece)).has_value(); }) ||
         parse_number(text);
}

std::string excerpt(std::string_view text) {
  constexpr int kMaxCharacters = 40;
  std::string shown = "\"";
  for (int i = 0; i < kMaxCharacters && !text.empty(); ++i) {
    append_utf8(std::max(pop_code_point(text).value_or(kReplacementCharacter), U' '), shown);
  }
  return shown + (text.empty() ? "\"" : "...\"");
}

}  // namespace mezzo
