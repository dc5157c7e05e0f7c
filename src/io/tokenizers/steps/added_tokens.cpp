#include "io/tokenizers/steps/added_tokens.h"

namespace mezzo::tokenizers {
namespace {

bool touches_word(std::string_view text, size_t begin, size_t end) {
  return (begin > 0 && is_word_character(character_before(text, begin).code)) ||
         (end < text.size() && is_word_character(character_at(text, end).code));
}

}  // namespace

void TokenFinder::insert(std::string_view pattern, const AddedToken& token) {
  if (pattern.empty()) return;
  patterns_.insert(pattern, token.id);
  first_bytes_.set(static_cast<uint8_t>(pattern.front()));
  tokens_[token.id] = token;
}

TokenFinder::Found TokenFinder::find(std::string_view text, size_t from) const {
  if (tokens_.empty()) return {};
  for (size_t begin = from; begin < text.size(); ++begin) {
    if (!first_bytes_[static_cast<uint8_t>(text[begin])]) continue;
    const Cut match = patterns_.longest_prefix(text.substr(begin));
    if (match.length == 0) continue;
    const size_t end = begin + match.length;
    const AddedToken& token = tokens_.at(match.id);
    if (!token.single_word || !touches_word(text, begin, end)) return {&token, begin, end};
    begin = end - 1;
  }
  return {};
}

}  // namespace mezzo::tokenizers
