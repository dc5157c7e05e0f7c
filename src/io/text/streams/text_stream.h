#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "io/files/byte_stream.h"
#include "io/limits.h"
#include "io/text/streams/decoder.h"
#include "io/text/streams/record_meter.h"
#include "mezzo/io/records.h"

namespace mezzo {

// A file is read in pieces of about this size, and the first shows how it is written.
inline constexpr size_t kPieceBytes = 4 << 20;

// Whole records.
struct TextPiece {
  std::string text;
  int64_t first_line = 1;
  bool is_last = false;
};

// A text file as Decoder gives it, a piece at a time. On standard input a pause ends a piece too.
// Reading stops at a line, or a record of JSON, that is over its limit.
class TextStream {
 public:
  // Where the last whole record of a text ends, or 0.
  using RecordEnd = std::function<size_t(std::string_view text)>;

  TextStream(DataFile file, io::ByteStream bytes, const limits::Limit& line_bytes);

  const DataFile& file() const { return file_; }
  bool is_json() const { return is_json_; }

  // Before the first `take`: the whole lines of the first piece, or all of it if it has none.
  std::string_view start() const;
  bool is_blank() const;

  // Empty after the last.
  std::optional<TextPiece> take(const RecordEnd& end_of);
  std::string take_all();

 private:
  void read_to(size_t bytes);

  DataFile file_;
  io::ByteStream bytes_;
  limits::Limit line_bytes_;
  std::optional<Decoder> decoder_;
  std::optional<RecordMeter> meter_;
  std::string text_;
  int64_t line_ = 1;
  bool is_json_ = false;
  bool has_ended_ = false;
  bool has_given_piece_ = false;
};

inline size_t end_of_lines(std::string_view text) {
  return text.rfind('\n') + 1;
}

}  // namespace mezzo
