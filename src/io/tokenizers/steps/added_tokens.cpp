#include "io/tokenizers/steps/added_tokens.h"

#include <algorithm>

#include "io/strings/string_utils.h"
#include "io/tokenizers/text/characters.h"

namespace mezzo::tokenizers {
namespace {

bool starts_with_word(std::string_view text) {
  return !text.empty() && is_word_character(pop_code_point(text).value_or(kReplacementCharacter));
}

bool ends_with_word(std::string_view text) {
  constexpr size_t kLongestCharacter = 4;
  text.remove_prefix(text.size() - std::min(text.size(), kLongestCharacter));
  char32_t last = kReplacementCharacter;
  while (!text.empty()) last = pop_code_point(text).value_or(kReplacementCharacter);
  return is_word_character(last);
}

}  // namespace

void TokenFinder::insert(std::string_view pattern, const AddedToken& token) {
  patterns_.insert(pattern, token.id);
  if (token.single_word) single_words_.insert(token.id);
}

TokenFinder::Found TokenFinder::find(std::string_view text, size_t from) const {
  for (size_t start = from; start < text.size();) {
    const PieceTrie::Match match = patterns_.longest_prefix(text.substr(start));
    const size_t end = start + match.length;
    const bool overlooked =
        match.length == 0 ||
        (single_words_.contains(match.id) &&
         (ends_with_word(text.substr(0, start)) || starts_with_word(text.substr(end))));
    if (!overlooked) return {start, end, match.id};
    start = std::max(start + 1, end);
  }
  return {.start = text.size()};
}

}  // namespace mezzo::tokenizers
