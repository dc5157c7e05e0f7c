#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace mezzo {

// The special ids around a text or a pair: `start text end` or `start text end text_pair end`.
struct SpecialIds {
  std::vector<int32_t> start;
  std::vector<int32_t> end;
};

// One family of tokenizers. Tokenizer adds what they share: special ids, truncation and saving.
class TokenModel {
 public:
  virtual ~TokenModel() = default;

  // The ids of the text alone.
  virtual std::vector<int32_t> tokenize(std::string_view text) const = 0;
  virtual const SpecialIds& special_ids() const = 0;
  virtual int64_t vocab_size() const = 0;
};

}  // namespace mezzo
