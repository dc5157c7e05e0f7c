#pragma once

#include <span>
#include <string>
#include <string_view>

#include "io/tokenizers/steps/pre_tokenizers.h"

// GPT-2's way to spell any text: each byte is written as one printable character.
namespace mezzo::tokenizers {

// The three parts of the ByteLevel pre-tokenizer, in their order.
void add_prefix_space(TextView text, const WordSink& emit);
inline constexpr std::string_view kByteLevelWords =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
void spell_bytes(TextView text, const WordSink& emit);

// Bytes that make no character become U+FFFD.
std::string decode_bytes(std::span<const std::string_view> pieces);

// Takes the white space that a token starts or ends with out of its offsets.
struct OffsetTrim {
  bool prefix_space = false;  // Whether the space before the first token is not the text's own.

  TextSpan operator()(TextSpan span, std::string_view token, bool first,
                      std::string_view original) const;
};

}  // namespace mezzo::tokenizers
