#include "io/tokenizers/steps/bert_text.h"

#include <utility>

#include "base/letter_case.h"
#include "io/tokenizers/text/character_edits.h"
#include "io/tokenizers/text/character_ranges.h"
#include "io/tokenizers/text/characters.h"

namespace mezzo::tokenizers {
namespace {

bool is_punctuation(char32_t c) {
  if (!is_ascii(c)) return is_in(kPunctuation, c);
  return (c >= '!' && c <= '/') || (c >= ':' && c <= '@') || (c >= '[' && c <= '`') ||
         (c >= '{' && c <= '~');
}

// The normalizer's four steps in one pass.
class BertPass {
 public:
  BertPass(BertNormalizer options, TextView text)
      : options_(options), result_(TextBuffer::like(text)) {}

  void add(char32_t c, TextSpan origin) {
    if (c >= ' ' && c <= '~') {
      add_ascii(c, origin);
    } else if (!options_.clean || !is_in(kDroppedCharacters, c)) {
      add_other(c, origin);
    }
  }

  TextBuffer finish() && {
    flush();
    return std::move(result_);
  }

 private:
  void add_ascii(char32_t c, TextSpan origin) {
    if (!decomposed_.empty()) flush();
    result_.append(options_.lower_case ? ascii_lower(static_cast<char>(c)) : c, origin);
  }

  void add_other(char32_t c, TextSpan origin) {
    if (options_.clean && is_white_space(c)) {
      add_ascii(' ', origin);
      return;
    }
    const bool stands_alone = options_.split_chinese && is_in(kChineseCharacters, c);
    if (stands_alone) add_ascii(' ', origin);
    if (options_.strip_accents) {
      decomposed_.add_decomposed(c, origin, /*compatibility=*/false);
    } else {
      emit(c, origin);
    }
    if (stands_alone) add_ascii(' ', origin);
  }

  // NFD, less the nonspacing marks.
  void flush() {
    decomposed_.sort_marks();
    decomposed_.drain([&](char32_t c, TextSpan origin) {
      if (!is_in(kNonspacingMarks, c)) emit(c, origin);
    });
  }

  void emit(char32_t c, TextSpan origin) {
    if (options_.lower_case) {
      append_lower_case(c, origin, result_);
    } else {
      result_.append(c, origin);
    }
  }

  BertNormalizer options_;
  TextBuffer result_;
  CharacterEdits decomposed_;  // What has come since the last ASCII character.
};

}  // namespace

TextBuffer BertNormalizer::operator()(TextView text) const {
  BertPass pass(*this, text);
  for_each_character(text.bytes,
                     [&](Character c, size_t at) { pass.add(c.code, text.origin(at)); });
  return std::move(pass).finish();
}

void split_bert_words(TextView text, const WordSink& emit) {
  size_t begin = 0;
  for_each_character(text.bytes, [&](Character c, size_t at) {
    if (c.code >= 'a' && c.code <= 'z') return;
    const bool punctuation = is_punctuation(c.code);
    if (!punctuation && !is_white_space(c.code)) return;
    if (at > begin) emit(text.slice(begin, at));
    begin = at + c.size;
    if (punctuation) emit(text.slice(at, begin));
  });
  if (begin < text.size()) emit(text.slice(begin, text.size()));
}

}  // namespace mezzo::tokenizers
