#include "io/text/tables/text_file.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "base/fail.h"
#include "base/letter_case.h"
#include "io/files/file.h"
#include "io/files/json_outline.h"
#include "io/strings/encoding_name.h"
#include "io/strings/string_utils.h"

namespace mezzo {
namespace {

using namespace std::string_view_literals;
using Start = std::pair<std::string_view, std::string_view>;  // Bytes, and what they announce.

constexpr auto kByteOrderMarks = std::to_array<Start>({{"\xEF\xBB\xBF", "UTF-8"},
                                                       {"\xFF\xFE\0\0"sv, "UTF-32LE"},
                                                       {"\0\0\xFE\xFF"sv, "UTF-32BE"},
                                                       {"\xFF\xFE", "UTF-16LE"},
                                                       {"\xFE\xFF", "UTF-16BE"}});
constexpr auto kOtherFormats =
    std::to_array<Start>({{"PK\x03\x04", "a zip archive or a spreadsheet"},
                          {"\xD0\xCF\x11\xE0", "a spreadsheet"},
                          {"\x1F\x8B", "compressed with gzip"},
                          {"PAR1\x15", "a Parquet file"},
                          {io::kGitLfsStart, "a Git LFS pointer"}});

// A lone "\r" ends a line only where that is the file's custom; elsewhere it is part of a text.
std::string with_unix_line_ends(std::string_view text) {
  constexpr std::string_view kByteOrderMark = kByteOrderMarks.front().first;
  const bool old_mac = std::ranges::count(text, '\r') > 2 * std::ranges::count(text, '\n');
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    // On any line, since files get concatenated.
    if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    std::string_view line = pop_piece(text, old_mac ? "\r\n" : "\n");
    while (line.ends_with('\r')) line.remove_suffix(1);
    result.append(line).push_back('\n');
  }
  return result;
}

// Turns a file's bytes into UTF-8 as they arrive.
class Decoder {
 public:
  Decoder(const DataFile& file, std::string_view first_chunk)
      : file_(file.path.string()), encoding_(file.encoding.empty() ? "UTF-8" : file.encoding) {
    const auto starts = [&](const Start& start) { return first_chunk.starts_with(start.first); };
    for (const Start& other : kOtherFormats) {
      if (starts(other)) fail("{} is {}; Mezzo needs the data as UTF-8 text", file_, other.second);
    }
    const auto* mark = std::ranges::find_if(kByteOrderMarks, starts);
    marked_ = mark != kByteOrderMarks.end();
    if (marked_) encoding_ = mark->second;
    iconv_t converter = iconv_open("UTF-8", iconv_name(encoding_).c_str());
    if (reinterpret_cast<intptr_t>(converter) == -1) {
      fail("{}: @encoding {} is not a name that `iconv -l` lists", file_, excerpt(encoding_));
    }
    converter_.reset(converter);
  }

  // Returns all the text so far.
  std::string_view append(std::string_view chunk) {
    char* next = unfinished_.append(chunk).data();
    size_t left = unfinished_.size();
    convert(&next, &left);
    unfinished_.erase(0, unfinished_.size() - left);
    return text_;
  }

  std::string finish() {
    if (!unfinished_.empty()) refuse(text_);
    convert(nullptr, nullptr);  // Some encodings hold a letter back, in case an accent follows.
    // UTF-16 can pass for UTF-8, but then has a NUL for every line break.
    if (const size_t nul = text_.find('\0');
        nul != std::string::npos && !marked_ &&
        std::ranges::count(text_, '\0') >= std::ranges::count(text_, '\n')) {
      refuse(text_.substr(0, nul));
    }
    return with_unix_line_ends(text_);
  }

 private:
  void convert(char** bytes, size_t* left) {
    int error = E2BIG;
    while (error == E2BIG) {
      std::array<char, 16384> buffer;
      char* end = buffer.data();
      size_t room = buffer.size();
      error = iconv(converter_.get(), bytes, left, &end, &room) == SIZE_MAX ? errno : 0;
      text_.append(buffer.data(), end);
    }
    if (error == EILSEQ) refuse(text_);
  }

  [[noreturn]] void refuse(const std::string& before) const {
    fail("{}:{}: this line is not {}{}", file_, last_line(with_unix_line_ends(before + '.')) - 1,
         encoding_,
         marked_
             ? ", as the file's byte-order mark says; repair or remove it"
             : message(
                   ". Repair it, or pass @encoding with the file's encoding: windows-1252 for "
                   "Western Europe, windows-1251 for Cyrillic, gb18030, utf-16le, or another that "
                   "`iconv -l` lists"));
  }

  std::string file_;
  std::string encoding_;
  bool marked_ = false;
  std::unique_ptr<void, int (*)(iconv_t)> converter_{nullptr, iconv_close};
  std::string unfinished_;  // The bytes of a character that the next chunk completes.
  std::string text_;
};

// Measures the records of a file while it is being read, so that reading stops at the first that is
// over a limit. In JSON they are told apart by brackets, since a whole array may be one line.
// Elsewhere each line counts as one.
class RecordMeter {
 public:
  RecordMeter(std::string file, bool json, const limits::Limit& line_bytes)
      : file_(std::move(file)), json_(json), bytes_(json ? limits::kRecordBytes : line_bytes) {}

  // `text` is all that has been read, and extends that of the last call by less than the limit.
  void measure(std::string_view text) {
    json_ ? measure_json(text) : measure_lines(text);
    measured_ = text.size();
    check(bytes_, measured_ - record_start_, text);
  }

 private:
  using Mark = io::JsonOutline::Mark;

  // The lines between the first new break and the last are too short to matter.
  void measure_lines(std::string_view text) {
    const std::string_view added = text.substr(measured_);
    const size_t first_break = std::min(added.find('\n'), added.find('\r'));
    if (first_break == std::string_view::npos) return;
    check(bytes_, measured_ + first_break - record_start_, text);
    record_start_ = text.find_last_of("\r\n") + 1;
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
    limit.refuse(file_, last_line(text.substr(0, start)));
  }

  std::string file_;
  bool json_;
  limits::Limit bytes_;
  size_t measured_ = 0;
  size_t record_start_ = 0;

  io::JsonOutline outline_;
  size_t values_ = 0;
  bool in_first_document_ = true;
};

}  // namespace

std::string read_text_file(const DataFile& file, const limits::Limit& line_bytes) {
  std::optional<Decoder> decoder;
  std::optional<RecordMeter> meter;
  io::read_chunks(file.path, [&](std::string_view chunk) {
    if (!decoder) decoder.emplace(file, chunk);
    const std::string_view text = decoder->append(chunk);
    if (!meter) {
      meter.emplace(file.path.string(), is_json(file.path, with_unix_line_ends(text)), line_bytes);
    }
    meter->measure(text);
  });
  std::string content = decoder ? decoder->finish() : "";
  if (trim(content).empty()) fail("{} is empty", file.path.string());
  return content;
}

// Brackets must lead to a string, since a row of a table may start with "[deleted]".
bool is_json(const std::filesystem::path& path, std::string_view content) {
  const auto starts_with_any = [](std::string_view text, std::string_view characters) {
    return trim(text).find_first_of(characters) == 0;
  };
  content = trim(content);
  const std::string extension = ascii_lower(path.extension().string());
  if (extension == ".json" || extension == ".jsonl") {
    // A comment above the JSON is an error in it, and does not make the file a table.
    return starts_with_any(content, "{[\"") || content.find("\n{") != std::string_view::npos;
  }
  if (content == "[]") return true;
  return starts_with_any(content, "{[") &&
         content.find_first_not_of("{[ \t\n") == content.find('"');
}

}  // namespace mezzo
