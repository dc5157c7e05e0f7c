#include "io/tokenizers/text/characters.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "base/letter_case.h"
#include "io/tokenizers/text/character_ranges.h"

namespace mezzo::tokenizers {

bool is_in(std::span<const CharacterRange> ranges, char32_t c) {
  const auto range = std::ranges::lower_bound(ranges, c, {}, &CharacterRange::last);
  return range != ranges.end() && range->first <= c;
}

bool is_white_space(char32_t c) {
  return is_ascii(c) ? c == ' ' || (c >= '\t' && c <= '\r') : is_in(kWhiteSpace, c);
}

size_t skip_spaces(std::string_view utf8, size_t at) {
  while (at < utf8.size()) {
    const Character c = character_at(utf8, at);
    if (!is_white_space(c.code)) break;
    at += c.size;
  }
  return at;
}

size_t skip_spaces_back(std::string_view utf8, size_t end) {
  while (end > 0) {
    const Character c = character_before(utf8, end);
    if (!is_white_space(c.code)) break;
    end -= c.size;
  }
  return end;
}

bool is_word_character(char32_t c) {
  constexpr auto kJoinersAndEnclosedLetters = std::to_array<CharacterRange>({{0x200C, 0x200D},
                                                                             {0x24B6, 0x24E9},
                                                                             {0x1F130, 0x1F149},
                                                                             {0x1F150, 0x1F169},
                                                                             {0x1F170, 0x1F189}});
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(c));
  // From LU to NL lie the letters, the marks, the digits and the numbers that are letters.
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
         category == UTF8PROC_CATEGORY_PC || is_in(kJoinersAndEnclosedLetters, c);
}

void append_lower_case(char32_t c, TextSpan origin, TextBuffer& text) {
  if (is_ascii(c)) {
    text.append(ascii_lower(static_cast<char>(c)), origin);
  } else if (c == U'İ') {
    text.append("i\u0307", origin);  // The one letter whose lower case is two code points.
  } else {
    text.append(utf8proc_tolower(static_cast<utf8proc_int32_t>(c)), origin);
  }
}

}  // namespace mezzo::tokenizers
