#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "io/files/json_outline.h"
#include "io/limits.h"
#include "io/strings/string_utils.h"

namespace mezzo {

// Measures the records of a file while it is being read, so that reading stops at the first that is
// over a limit. In JSON they are told apart by brackets, since a whole array may be one line.
// Elsewhere each line counts as one.
class RecordMeter {
 public:
  RecordMeter(std::string file, bool json, const limits::Limit& line_bytes)
      : file_(std::move(file)), json_(json), bytes_(json ? limits::kRecordBytes : line_bytes) {}

  // `text` is all that has been read and not dropped, and extends that of the last call by less
  // than the limit.
  void measure(std::string_view text) {
    json_ ? measure_json(text) : measure_lines(text);
    measured_ = text.size();
    check(bytes_, measured_ - record_start_, text);
  }

  // The text has lost so many bytes, which end with a record, and now starts on `line`.
  void drop(size_t bytes, int64_t line) {
    measured_ -= bytes;
    record_start_ -= std::min(bytes, record_start_);
    first_line_ = line;
  }

 private:
  using Mark = io::JsonOutline::Mark;

  // The lines between the first new break and the last are too short to matter.
  void measure_lines(std::string_view text) {
    const std::string_view added = text.substr(measured_);
    const size_t first_break = added.find('\n');
    if (first_break == std::string_view::npos) return;
    check(bytes_, measured_ + first_break - record_start_, text);
    record_start_ = text.rfind('\n') + 1;
  }

  void measure_json(std::string_view text) {
    for (size_t i = measured_; i < text.size(); i = outline_.skip_text(text, i + 1)) {
      const Mark mark = outline_.next(text[i]);
      if (mark == Mark::none && text[i] != '\n') continue;
      // In JSON Lines, a record that was cut short must not take in the others.
      const bool starts_line = text[i] == '{' && i > 0 && text[i - 1] == '\n';
      if (starts_line || ends_json_record(mark)) {
        check(bytes_, i - record_start_, text);
        record_start_ = starts_line ? i : i + 1;
        values_ = 0;
      }
      if (mark == Mark::open || mark == Mark::comma) ++values_;
      if (mark == Mark::close && outline_.open().empty()) in_first_document_ = false;
      check(limits::kJsonDepth, outline_.open().size(), text);
      check(limits::kRecordValues, values_, text);
    }
  }

  // A record is a document, or else an item of the first one's list, which an object may wrap.
  bool ends_json_record(Mark mark) const {
    const std::string_view open = outline_.open();
    if (open.empty()) return true;
    if (!in_first_document_) return false;
    return (open == "[" && mark == Mark::comma) || (open == "{[" && mark == Mark::close);
  }

  void check(const limits::Limit& limit, size_t count, std::string_view text) const {
    if (limit.allows(count)) return;
    const size_t start = json_ ? text.find_first_not_of(", \t\r\n", record_start_) : record_start_;
    limit.refuse(file_, first_line_ - 1 + last_line(text.substr(0, start)));
  }

  std::string file_;
  bool json_;
  limits::Limit bytes_;
  size_t measured_ = 0;
  size_t record_start_ = 0;
  int64_t first_line_ = 1;

  io::JsonOutline outline_;
  size_t values_ = 0;
  bool in_first_document_ = true;
};

}  // namespace mezzo
