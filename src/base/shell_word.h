#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace mezzo {

// `text` as one word of a command line, for a message whose flags are ready to paste.
inline std::string shell_word(std::string_view text) {
  const auto is_plain = [](char c) {
    return (c >= '+' && c <= ':') || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z') || c == '_' ||
           static_cast<unsigned char>(c) >= 0x80;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
  return word + "'";
}

}  // namespace mezzo
