#include "io/tokenizers/text/characters.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "io/strings/string_utils.h"
#include "io/tokenizers/text/character_ranges.h"

namespace mezzo::tokenizers {

bool is_in(std::span<const CharacterRange> ranges, char32_t c) {
  const auto range = std::ranges::lower_bound(ranges, c, {}, &CharacterRange::last);
  return range != ranges.end() && range->first <= c;
}

bool is_white_space(char32_t c) {
  return is_in(kWhiteSpace, c);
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

void append_lower_case(char32_t c, std::string& text) {
  if (c == U'İ') {
    text += "i\u0307";  // The one letter whose lower case is two code points.
  } else {
    append_utf8(utf8proc_tolower(static_cast<utf8proc_int32_t>(c)), text);
  }
}

std::string to_lower_case(std::string_view text) {
  std::string lowered;
  while (!text.empty()) {
    append_lower_case(pop_code_point(text).value_or(kReplacementCharacter), lowered);
  }
  return lowered;
}

}  // namespace mezzo::tokenizers
