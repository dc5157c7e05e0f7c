#include "io/strings/word_splitting.h"

#include <utf8proc.h>

#include "io/strings/string_utils.h"

namespace mezzo {
namespace {

bool is_among(char32_t c, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(c));
  return category >= first && category <= last;
}

bool is_blank(char32_t c) {
  return is_among(c, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_CC);
}

bool stands_alone(char32_t c) {
  if (c < 0x80) return !is_letter_or_number(c);
  const bool is_chinese = (c >= 0x3400 && c <= 0x9FFF) || (c >= 0xF900 && c <= 0xFAFF) ||
                          (c >= 0x20000 && c <= 0x3FFFF);
  return is_chinese || is_among(c, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO);
}

}  // namespace

bool is_letter_or_number(char32_t c) {
  return is_among(c, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO) ||
         is_among(c, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

std::vector<std::string_view> split_words_and_marks(std::string_view text) {
  std::vector<std::string_view> words;
  bool is_open = false;
  for (std::string_view rest = text; !rest.empty();) {
    const size_t begin = text.size() - rest.size();
    const char32_t c = pop_code_point(rest).value_or(kReplacementCharacter);
    const bool joins = !is_blank(c) && !stands_alone(c);
    const size_t size = text.size() - rest.size() - begin;
    if (joins && is_open) {
      words.back() = text.substr(begin - words.back().size(), words.back().size() + size);
    } else if (!is_blank(c)) {
      words.push_back(text.substr(begin, size));
    }
    is_open = joins;
  }
  return words;
}

}  // namespace mezzo
