#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/tokenizers/text/aligned_text.h"
#include "io/tokenizers/text/character_edits.h"

namespace mezzo::tokenizers {

// SentencePiece's `precompiled_charsmap`: rules such as NFKC's, from strings to their replacements.
// They are applied as Transformers does it, which on combining marks is not as SentencePiece does.
class CharacterMap {
 public:
  // Empty `bytes` have no rules. Throws InputError, naming `origin`, if they are damaged.
  CharacterMap(std::string_view bytes, std::string_view origin);

  TextBuffer operator()(TextView text) const;

 private:
  void rewrite_cluster(TextView cluster, CharacterEdits& edits) const;
  // The replacement of the shortest rule that `text` starts with.
  std::optional<std::string_view> find(std::string_view text) const;

  std::vector<uint32_t> units_;  // A double-array trie, whose values are offsets in the next.
  std::string replacements_;     // Each ends with '\0'.
};

}  // namespace mezzo::tokenizers
