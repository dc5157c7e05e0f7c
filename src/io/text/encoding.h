#pragma once

#include <bit>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace mezzo {

// Turns a file's bytes into UTF-8 as they arrive. They may be UTF-8, UTF-16 or, with a warning,
// Windows-1252. Anything else is an InputError that names the file.
class TextDecoder {
 public:
  explicit TextDecoder(std::string file) : file_(std::move(file)) {}

  // The first chunk must be long enough to show a signature, unless it is the only one.
  void append(std::string_view chunk);

  // Its ASCII is final, but other bytes may yet turn out to be Windows-1252.
  std::string_view text_so_far() const { return text_; }

  std::string finish() &&;

 private:
  void append_utf16(std::string_view chunk, std::endian order);
  [[noreturn]] void refuse_utf16() const;

  std::string file_;
  std::string text_;
  bool started_ = false;
  std::optional<std::endian> utf16_;
  std::string unfinished_;  // The bytes of a UTF-16 character that the next chunk completes.
};

}  // namespace mezzo
