#include "io/text/record_meter.h"

#include <algorithm>

#include "io/text/string_utils.h"

namespace mezzo {

using Mark = io::JsonOutline::Mark;

void RecordMeter::measure(std::string_view text) {
  json_ ? measure_json(text) : measure_lines(text);
  measured_ = text.size();
  check(bytes_, measured_ - record_start_, text);
}

// The lines between the first new break and the last are too short to matter.
void RecordMeter::measure_lines(std::string_view text) {
  const std::string_view added = text.substr(measured_);
  const size_t first_break = std::min(added.find('\n'), added.find('\r'));
  if (first_break == std::string_view::npos) return;
  check(bytes_, measured_ + first_break - record_start_, text);
  record_start_ = text.find_last_of("\r\n") + 1;
}

void RecordMeter::measure_json(std::string_view text) {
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
bool RecordMeter::ends_json_record(Mark mark) const {
  const std::string_view open = outline_.open();
  if (open.empty()) return true;
  if (!in_first_document_) return false;
  return (open == "[" && mark == Mark::comma) || (open == "{[" && mark == Mark::close);
}

void RecordMeter::check(const limits::Limit& limit, size_t count, std::string_view text) const {
  if (limit.allows(count)) return;
  const size_t start = json_ ? text.find_first_not_of(", \t\r\n", record_start_) : record_start_;
  limit.refuse(file_, last_line(text.substr(0, start)));
}

}  // namespace mezzo
