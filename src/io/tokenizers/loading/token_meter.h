#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "io/limits.h"

namespace mezzo::tokenizers {

// Counts a tokenizer's pieces, or its added tokens, against the limits.
class TokenMeter {
 public:
  explicit TokenMeter(std::string origin) : origin_(std::move(origin)) {}

  const std::string& origin() const { return origin_; }

  void add(std::string_view token) {
    bytes_ += token.size();
    limits::kTokens.check(++tokens_, origin_);
    limits::kTokenBytes.check(token.size(), origin_);
    limits::kVocabularyBytes.check(bytes_, origin_);
  }

 private:
  std::string origin_;
  size_t tokens_ = 0;
  size_t bytes_ = 0;
};

}  // namespace mezzo::tokenizers
