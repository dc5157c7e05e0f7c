#pragma once

#include <string>
#include <string_view>

// ASCII only, whatever the locale: for names, flags and protocol words, not for texts.
namespace mezzo {

constexpr char ascii_lower(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

inline std::string ascii_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = ascii_lower(c);
  return lower;
}

}  // namespace mezzo
