#pragma once

#include <algorithm>
#include <bitset>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "io/tokenizers/models/piece_trie.h"
#include "io/tokenizers/text/aligned_text.h"
#include "io/tokenizers/text/characters.h"

namespace mezzo::tokenizers {

// A string that is one token wherever it stands, whatever the pieces would make of it.
struct AddedToken {
  std::string content;
  int32_t id = 0;
  bool special = false;      // Whether decoding skips it.
  bool normalized = false;   // Whether it is sought after normalization instead of before.
  bool single_word = false;  // Whether it is overlooked when it touches a letter or digit.
  bool lstrip = false;       // Whether it takes in the white space before it.
  bool rstrip = false;       // And that after it.
};

// Finds added tokens in a text, leftmost and longest first.
class TokenFinder {
 public:
  void insert(std::string_view pattern, const AddedToken& token);

  // Calls `on_token(id, its_text)` and, for what lies around the tokens, `on_text(text)`, in order.
  void split(TextView text, const auto& on_token, const auto& on_text) const {
    size_t handled = 0;
    size_t spaces_end = 0;  // Kept, so that a run of white space full of tokens is read once.
    for (Found found = find(text.bytes, 0); found.token; found = find(text.bytes, found.end)) {
      size_t begin = found.begin;
      if (found.token->lstrip && begin > handled) {
        begin = handled + skip_spaces_back(text.bytes.substr(handled), begin - handled);
      }
      if (begin > handled) on_text(text.slice(handled, begin));
      if (found.token->rstrip) {
        spaces_end = skip_spaces(text.bytes, std::max(found.end, spaces_end));
      }
      handled = found.token->rstrip ? spaces_end : found.end;
      on_token(found.token->id, text.slice(begin, handled));
    }
    if (handled < text.size()) on_text(text.slice(handled, text.size()));
  }

 private:
  struct Found {
    const AddedToken* token = nullptr;  // Null if there is none.
    size_t begin = 0;
    size_t end = 0;
  };

  Found find(std::string_view text, size_t from) const;

  PieceTrie patterns_;
  std::bitset<256> first_bytes_;  // Of the patterns.
  std::unordered_map<int32_t, AddedToken> tokens_;
};

}  // namespace mezzo::tokenizers
