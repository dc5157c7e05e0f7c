#include "tasks/input/tally.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "io/strings/string_utils.h"

namespace mezzo::tasks {
namespace {

constexpr size_t kCodePoints = 0x110000;

}  // namespace

Tally::Tally(Tokenizer tokenizer) : tokenizer_(std::move(tokenizer)), characters_(kCodePoints) {}

void Tally::add_ids(std::span<const int32_t> ids, size_t kind) {
  const SpecialTokens& special = tokenizer_.special_tokens();
  Spelling& spelling = totals.kinds[kind];
  for (const int32_t id : ids) {
    if (id == special.unknown) ++spelling.unknown;
    if (id == special.unknown || id == special.mask || !std::ranges::binary_search(special.all, id))
      ++spelling.tokens;
  }
}

// Twice, since WordPiece may know a character only at the start of a word.
Tally::Character Tally::try_character(char32_t character) const {
  std::string word;
  append_utf8(character, word);
  const std::vector<int32_t> ids = tokenizer_.tokenize(word + word);
  const bool is_known =
      std::ranges::count(ids, tokenizer_.special_tokens().unknown.value_or(-1)) == 0;
  return is_known ? Character::known : Character::unknown;
}

void Tally::add_text(std::string_view text, int64_t line, size_t kind) {
  Spelling& spelling = totals.kinds[kind];
  if (spelling.line == 0) spelling.line = line;
  const auto is_known_ascii = [&](unsigned char byte) {
    return byte < 0x80 && characters_[byte] == Character::known;
  };
  while (true) {
    text.remove_prefix(std::ranges::find_if_not(text, is_known_ascii) - text.begin());
    if (text.empty()) return;
    const char32_t character = pop_code_point(text).value_or(kReplacementCharacter);
    Character& state = characters_[character];
    if (state == Character::untried) state = try_character(character);
    if (state == Character::known) continue;
    if (spelling.characters.empty()) spelling.line = line;
    const auto place = std::ranges::lower_bound(spelling.characters, character);
    if (place == spelling.characters.end() || *place != character)
      spelling.characters.insert(place, character);
  }
}

}  // namespace mezzo::tasks
