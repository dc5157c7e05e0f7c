#include "io/tokenizers/steps/character_map.h"

#include <utf8proc.h>

#include "base/fail.h"
#include "io/limits.h"
#include "io/strings/string_utils.h"
#include "io/tokenizers/text/characters.h"

namespace mezzo::tokenizers {
namespace {

constexpr size_t kUnitBytes = 4;

uint32_t pop_little_endian(std::string_view& bytes) {
  uint32_t value = 0;
  for (size_t i = 0; i < kUnitBytes; ++i)
    value |= uint32_t{static_cast<uint8_t>(bytes[i])} << 8 * i;
  bytes.remove_prefix(kUnitBytes);
  return value;
}

// A unit of Darts-clone's trie is a value, if its top bit is set, or else a node.
constexpr uint32_t kIsValue = 1U << 31;

bool is_node_for(uint32_t unit, uint8_t byte) {
  return (unit & (kIsValue | 0xFF)) == byte;
}

bool ends_a_key(uint32_t unit) {
  return (unit & (1U << 8)) != 0;
}

// A node's child lies at `node ^ offset ^ byte`, and its value at `node ^ offset`.
uint32_t child_offset(uint32_t unit) {
  return (unit >> 10) << ((unit & (1U << 9)) != 0 ? 8 : 0);
}

}  // namespace

// The layout: the trie's size in bytes, the trie, the replacements.
CharacterMap::CharacterMap(std::string_view bytes, std::string_view origin) {
  if (bytes.empty()) return;
  const size_t trie_bytes = bytes.size() < kUnitBytes ? 0 : pop_little_endian(bytes);
  if (trie_bytes == 0 || trie_bytes % kUnitBytes != 0 || trie_bytes >= bytes.size() ||
      bytes.back() != '\0') {
    fail("{} is damaged: its precompiled_charsmap is cut short or malformed", origin);
  }
  units_.resize(trie_bytes / kUnitBytes);
  for (uint32_t& unit : units_) unit = pop_little_endian(bytes);
  if (!is_utf8(bytes)) fail("{} is damaged: its precompiled_charsmap is not UTF-8", origin);
  replacements_ = bytes;
  while (!bytes.empty())
    limits::kReplacementBytes.check(pop_piece(bytes, {"\0", 1}).size(), origin);
}

TextBuffer CharacterMap::operator()(TextView text) const {
  CharacterEdits edits;
  size_t cluster = 0;  // Where the grapheme starts: a character and the marks that combine with it.
  utf8proc_int32_t previous = 0;
  utf8proc_int32_t state = 0;
  for_each_character(text.bytes, [&](Character c, size_t at) {
    const auto current = static_cast<utf8proc_int32_t>(c.code);
    if (at > 0 && utf8proc_grapheme_break_stateful(previous, current, &state)) {
      rewrite_cluster(text.slice(cluster, at), edits);
      cluster = at;
    }
    previous = current;
  });
  rewrite_cluster(text.slice(cluster, text.size()), edits);

  TextBuffer result = TextBuffer::like(text);
  edits.drain([&](char32_t c, TextSpan origin) { result.append(c, origin); });
  return result;
}

// A short cluster is replaced whole by a rule for any prefix of it; others go by the character.
void CharacterMap::rewrite_cluster(TextView cluster, CharacterEdits& edits) const {
  constexpr size_t kMaxShortBytes = 5;
  const bool may_be_whole = cluster.size() > 1 && cluster.size() <= kMaxShortBytes;
  if (const auto whole = may_be_whole ? find(cluster.bytes) : std::nullopt) {
    edits.add_replacement(cluster, *whole);
    return;
  }
  for_each_character(cluster.bytes, [&](Character c, size_t at) {
    const TextView character = cluster.slice(at, at + c.size);
    edits.add_replacement(character, find(character.bytes).value_or(character.bytes));
  });
}

std::optional<std::string_view> CharacterMap::find(std::string_view text) const {
  if (units_.empty()) return std::nullopt;
  size_t position = child_offset(units_[0]);
  for (const uint8_t byte : text) {
    position ^= byte;
    if (byte == 0 || position >= units_.size() || !is_node_for(units_[position], byte)) break;
    const uint32_t node = units_[position];
    position ^= child_offset(node);
    if (ends_a_key(node) && position < units_.size()) {
      const size_t start = units_[position] & ~kIsValue;
      if (start < replacements_.size() && !continues_character(replacements_[start])) {
        return &replacements_[start];
      }
    }
  }
  return std::nullopt;
}

}  // namespace mezzo::tokenizers
