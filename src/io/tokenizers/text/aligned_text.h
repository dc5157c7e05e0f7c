#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "io/strings/string_utils.h"
#include "mezzo/io/tokenizer.h"

// Text on its way through a tokenizer. It is always valid UTF-8. When offsets are wanted it is
// aligned: each byte has an origin, the character of the original text that it came from.
namespace mezzo::tokenizers {

struct TextView {
  std::string_view bytes;
  const TextSpan* origins = nullptr;  // One for each byte. Null unless the text is aligned.

  size_t size() const { return bytes.size(); }
  bool empty() const { return bytes.empty(); }
  TextSpan origin(size_t byte) const { return origins ? origins[byte] : TextSpan(); }

  TextView slice(size_t from, size_t to) const {
    return {bytes.substr(from, to - from), origins ? origins + from : nullptr};
  }
};

class TextBuffer {
 public:
  explicit TextBuffer(bool aligned) : aligned_(aligned) {}

  // Empty, with room for a rewriting of `source`, and aligned if that is.
  static TextBuffer like(TextView source) {
    TextBuffer buffer(source.origins != nullptr);
    buffer.bytes_.reserve(source.size());
    if (buffer.aligned_) buffer.origins_.reserve(source.size());
    return buffer;
  }

  TextView view() const { return {bytes_, aligned_ ? origins_.data() : nullptr}; }

  void append(TextView text) {
    bytes_ += text.bytes;
    if (aligned_) origins_.insert(origins_.end(), text.origins, text.origins + text.size());
  }

  void append(std::string_view bytes, TextSpan origin) {
    bytes_ += bytes;
    align(origin);
  }

  void append(char32_t c, TextSpan origin) {
    if (c < 0x80) {
      bytes_.push_back(static_cast<char>(c));
    } else {
      append_utf8(c, bytes_);
    }
    align(origin);
  }

 private:
  void align(TextSpan origin) {
    if (aligned_) origins_.resize(bytes_.size(), origin);
  }

  std::string bytes_;
  std::vector<TextSpan> origins_;
  bool aligned_;
};

}  // namespace mezzo::tokenizers
