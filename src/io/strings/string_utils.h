#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mezzo {

inline constexpr char32_t kReplacementCharacter = 0xFFFD;

// Removes the first code point of a non-empty `text`. Bad UTF-8 removes one byte and gives nothing.
std::optional<char32_t> pop_code_point(std::string_view& text);

bool is_utf8(std::string_view text);

// `text` is UTF-8.
int64_t count_code_points(std::string_view text);

void append_utf8(char32_t code_point, std::string& text);

// The code point of a UTF-16 pair.
constexpr char32_t join_surrogates(char32_t high, char32_t low) {
  return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
}

// Removes the text up to the first of any `separators`, and that too.
std::string_view pop_piece(std::string_view& text, std::string_view separators);

// The pieces between any of `separators`, empty ones included. If there are more than `max_pieces`,
// the rest of the text follows them as one.
std::vector<std::string_view> split(std::string_view text, std::string_view separators,
                                    size_t max_pieces = SIZE_MAX);
// A final line break starts no further line.
std::vector<std::string_view> split_lines(std::string_view text);
// The number of the line on which `text` ends, counted from 1.
int64_t last_line(std::string_view text);

// `from` is not empty.
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

// Without ASCII white space at either end.
std::string_view trim(std::string_view text);

// The value, if all of `text` is one finite number.
std::optional<double> parse_number(std::string_view text);

// One or more digits and nothing else.
bool is_digits(std::string_view text);
// A number in any locale's spelling, or several joined by commas: 1.5, 1.234,5 or "4, 27".
bool is_numeric(std::string_view text);

// The start of `text`, in quotes and on one line, for a message.
std::string excerpt(std::string_view text);

}  // namespace mezzo
