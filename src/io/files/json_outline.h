#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace mezzo::io {

// Follows the strings and brackets of JSON a byte at a time, so that a text can be measured before
// a parser builds anything from it. It validates nothing.
class JsonOutline {
 public:
  enum class Mark : std::uint8_t { none, open, close, comma };

  Mark next(char byte) {
    if (in_string_) {
      // No string holds a line break, so one that was left open does not hide the lines below.
      const bool escaped = std::exchange(escaped_, !escaped_ && byte == '\\');
      in_string_ = byte != '\n' && (escaped || byte != '"');
      return Mark::none;
    }
    switch (byte) {
      case '"':
        in_string_ = true;
        return Mark::none;
      case '[':
      case '{':
        open_ += byte;
        return Mark::open;
      case ']':
      case '}':
        if (!open_.empty()) open_.pop_back();
        return Mark::close;
      case ',':
        return Mark::comma;
      default:
        return Mark::none;
    }
  }

  // The first position from `from` on whose byte next() must see. Most of a file is inside strings.
  std::size_t skip_text(std::string_view text, std::size_t from) const {
    if (!in_string_ || escaped_) return from;
    while (from < text.size() && text[from] != '"' && text[from] != '\\' && text[from] != '\n') {
      ++from;
    }
    return from;
  }

  // The brackets that are open, outermost first.
  std::string_view open() const { return open_; }

 private:
  std::string open_;
  bool in_string_ = false;
  bool escaped_ = false;
};

}  // namespace mezzo::io
