#pragma once

#include <iconv.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "mezzo/io/records.h"

namespace mezzo {

// Turns a file's bytes, as they arrive, into UTF-8 with "\n" line ends and no byte-order mark. It
// refuses bytes that are not in the file's encoding.
class Decoder {
 public:
  Decoder(const DataFile& file, std::string_view first_chunk);

  // Both add to `text`. The last line gets its line end too.
  void append(std::string_view chunk, std::string& text);
  void finish(std::string& text);

 private:
  // False at a byte that is not in the encoding.
  bool convert(char** bytes, size_t* left);
  void hand_on(std::string& text);
  void refuse_utf16(std::string_view added);
  [[noreturn]] void refuse(int64_t line) const;

  std::string file_;
  std::string encoding_;
  bool marked_ = false;
  std::unique_ptr<void, int (*)(iconv_t)> converter_{nullptr, iconv_close};
  std::string unfinished_;  // The bytes of a character that the next chunk completes.
  std::string converted_;   // Not yet handed on.
  std::optional<bool> ends_lines_in_return_;
  bool at_line_start_ = true;
  int64_t lines_ = 0;
  int64_t nuls_ = 0;
  int64_t line_of_nul_ = 0;
};

}  // namespace mezzo
