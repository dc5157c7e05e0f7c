#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

// The steps that join pieces into a text again.
namespace mezzo::tokenizers {

using Decoder = std::function<std::string(std::span<const std::string_view>)>;

// What a tokenizer without a decoder does.
std::string join_with_spaces(std::span<const std::string_view> pieces);

struct WordPieceDecoder {
  std::string continuation;  // What a piece starts with, unless it starts a word.
  bool cleanup = true;

  std::string operator()(std::span<const std::string_view> pieces) const;
};

struct MetaspaceDecoder {
  std::string marker;
  bool prefixed = true;  // Whether the first piece's marker stands for no space.

  std::string operator()(std::span<const std::string_view> pieces) const;
};

// Removes the space before punctuation and English clitics: "it 's ." becomes "it's.".
std::string close_up_spaces(std::string text);

}  // namespace mezzo::tokenizers
