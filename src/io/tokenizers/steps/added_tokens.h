#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "io/tokenizers/models/piece_trie.h"

namespace mezzo::tokenizers {

// A string that is one token wherever it stands, whatever the pieces would make of it.
struct AddedToken {
  std::string content;
  int32_t id = 0;
  bool special = false;      // Whether decoding skips it.
  bool normalized = false;   // Whether it is sought after normalization instead of before.
  bool single_word = false;  // Whether it is overlooked when it touches a letter or digit.
};

// Finds added tokens in a text, leftmost and longest first.
class TokenFinder {
 public:
  void insert(std::string_view pattern, const AddedToken& token);

  // Appends the tokens' ids, and hands on the text before, between and after them in its turn.
  void split(std::string_view text, std::vector<int32_t>& ids, const auto& handle_between) const {
    size_t handled = 0;
    for (Found token = find(text, 0); token.start < text.size(); token = find(text, handled)) {
      handle_between(text.substr(handled, token.start - handled));
      ids.push_back(token.id);
      handled = token.end;
    }
    handle_between(text.substr(handled));
  }

 private:
  struct Found {
    size_t start = 0;  // The text's size if there is no token.
    size_t end = 0;
    int32_t id = 0;
  };

  Found find(std::string_view text, size_t from) const;

  PieceTrie patterns_;
  std::unordered_set<int32_t> single_words_;
};

}  // namespace mezzo::tokenizers
