#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "io/files/json_outline.h"
#include "io/limits.h"

namespace mezzo {

// Measures the records of a file while it is being read, so that reading stops at the first that is
// over a limit. In JSON they are told apart by brackets, since a whole array may be one line.
// Elsewhere each line counts as one.
class RecordMeter {
 public:
  RecordMeter(std::string file, bool json, const limits::Limit& line_bytes)
      : file_(std::move(file)), json_(json), bytes_(json ? limits::kRecordBytes : line_bytes) {}

  // `text` is all that has been read, and extends that of the last call by less than the limit.
  void measure(std::string_view text);

 private:
  void measure_lines(std::string_view text);
  void measure_json(std::string_view text);
  bool ends_json_record(io::JsonOutline::Mark mark) const;
  void check(const limits::Limit& limit, size_t count, std::string_view text) const;

  std::string file_;
  bool json_;
  limits::Limit bytes_;
  size_t measured_ = 0;
  size_t record_start_ = 0;

  io::JsonOutline outline_;
  size_t values_ = 0;
  bool in_first_document_ = true;
};

}  // namespace mezzo
