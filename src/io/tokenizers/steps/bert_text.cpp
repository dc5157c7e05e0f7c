#include "io/tokenizers/steps/bert_text.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "base/letter_case.h"
#include "io/strings/string_utils.h"
#include "io/tokenizers/text/character_ranges.h"
#include "io/tokenizers/text/characters.h"

namespace mezzo::tokenizers {
namespace {

bool is_ascii(char byte) {
  return static_cast<unsigned char>(byte) < 0x80;
}

bool is_ascii_punctuation(char c) {
  return (c >= '!' && c <= '/') || (c >= ':' && c <= '@') || (c >= '[' && c <= '`') ||
         (c >= '{' && c <= '~');
}

class Normalizer {
 public:
  explicit Normalizer(BertNormalization options) : options_(options) {}

  std::string run(std::string_view text) && {
    result_.reserve(text.size());
    while (!text.empty()) {
      if (is_ascii(text.front())) {
        add_ascii(text.front());
        text.remove_prefix(1);
      } else {
        add(pop_code_point(text).value_or(kReplacementCharacter));
      }
    }
    flush_marks();
    return std::move(result_);
  }

 private:
  void add_ascii(char c) {
    if (c == '\t' || c == '\n' || c == '\r') c = ' ';
    if (c < ' ' || c == '\x7F') return;
    if (!marks_.empty()) flush_marks();
    result_.push_back(options_.lower_case ? ascii_lower(c) : c);
  }

  void add(char32_t c) {
    if (is_in(kDroppedCharacters, c)) return;
    if (is_white_space(c)) {
      add_ascii(' ');
      return;
    }
    const bool stands_alone = options_.split_chinese && is_in(kChineseCharacters, c);
    if (stands_alone) add_ascii(' ');
    if (options_.strip_accents) {
      add_decomposed(c);
    } else {
      emit(c);
    }
    if (stands_alone) add_ascii(' ');
  }

  // NFD, less the nonspacing marks.
  void add_decomposed(char32_t c) {
    std::array<utf8proc_int32_t, 4> parts{};  // Unicode's longest canonical decomposition.
    const utf8proc_ssize_t count = utf8proc_decompose_char(
        static_cast<utf8proc_int32_t>(c), parts.data(), parts.size(), UTF8PROC_DECOMPOSE, nullptr);
    for (const utf8proc_int32_t part : std::span(parts).first(std::min(count, std::ssize(parts)))) {
      const bool starter = combining_class(part) == 0;
      if (starter) flush_marks();
      if (is_in(kNonspacingMarks, part)) continue;
      if (starter) {
        emit(part);
      } else {
        marks_.push_back(part);
      }
    }
  }

  void flush_marks() {
    if (marks_.size() > 1) std::ranges::stable_sort(marks_, {}, combining_class);
    for (const utf8proc_int32_t mark : marks_) emit(mark);
    marks_.clear();
  }

  void emit(char32_t c) {
    if (options_.lower_case) {
      append_lower_case(c, result_);
    } else {
      append_utf8(c, result_);
    }
  }

  static int combining_class(utf8proc_int32_t c) {
    return utf8proc_get_property(c)->combining_class;
  }

  BertNormalization options_;
  std::string result_;
  std::vector<utf8proc_int32_t> marks_;  // Combining marks that stay, awaiting NFD's order.
};

// Removes the first character and tells whether it is punctuation.
bool pop_is_punctuation(std::string_view& text) {
  const char first = text.front();
  if (!is_ascii(first)) {
    return is_in(kPunctuation, pop_code_point(text).value_or(kReplacementCharacter));
  }
  text.remove_prefix(1);
  return is_ascii_punctuation(first);
}

}  // namespace

std::string bert_normalize(std::string_view text, BertNormalization options) {
  return Normalizer(options).run(text);
}

std::string_view pop_bert_word(std::string_view& text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  size_t length = 0;
  for (std::string_view rest = text; !rest.empty() && rest.front() != ' ';) {
    const bool punctuation = pop_is_punctuation(rest);
    if (punctuation && length > 0) break;
    length = text.size() - rest.size();
    if (punctuation) break;
  }
  const std::string_view word = text.substr(0, length);
  text.remove_prefix(length);
  return word;
}

}  // namespace mezzo::tokenizers
