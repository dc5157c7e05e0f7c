#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace mezzo::tokenizers {

// An entry of the vocabulary.
struct Piece {
  std::string text;  // UTF-8.
  int32_t id = 0;
  double score = 0;  // Unigram's log probability.
};

// So many bytes of a word, and their id.
struct Cut {
  size_t length = 0;
  int32_t id = 0;
};

// One way to cut a word into pieces.
class TokenModel {
 public:
  virtual ~TokenModel() = default;

  // Fills the empty `cuts`, from left to right. `word` is UTF-8 and is not empty.
  virtual void cut(std::string_view word, std::vector<Cut>& cuts) const = 0;
};

}  // namespace mezzo::tokenizers
