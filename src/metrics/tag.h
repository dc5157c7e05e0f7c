#pragma once

#include <cstddef>
#include <string_view>

namespace mezzo::metrics {

// A word's tag, such as B-PER.
struct Tag {
  static constexpr std::string_view kNoType = "_";  // As seqeval calls it.

  char prefix = 'O';  // Or one of BIESLUM.
  std::string_view type = kNoType;
  size_t prefix_at = std::string_view::npos;  // Nowhere in O, or in a type alone.

  bool is_any(std::string_view prefixes) const {
    return prefixes.find(prefix) != std::string_view::npos;
  }
  bool is_prefixed() const { return prefix_at != std::string_view::npos; }
};

// Reads O, B-PER, B_PER, b-PER, PER-B and B. Anything else is a type alone, as in the IO scheme.
inline Tag parse_tag(std::string_view text) {
  const auto is_prefix = [](char c) { return Tag{.prefix = c}.is_any("BIESLUM"); };
  if (text.empty() || text == "O" || text == "o" || text.starts_with("O-")) return {};
  const size_t last = text.size() - 1;
  // Not e or u: "e-mail" is a type.
  char first = text[0];
  if (first == 'b') first = 'B';
  if (first == 'i') first = 'I';
  if (is_prefix(first) && (last == 0 || text[1] == '-' || text[1] == '_')) {
    return {first, last > 1 ? text.substr(2) : Tag::kNoType, 0};
  }
  if (last > 1 && text[last - 1] == '-' && is_prefix(text[last])) {
    return {text[last], text.substr(0, last - 1), last};
  }
  return {'I', text};
}

}  // namespace mezzo::metrics
