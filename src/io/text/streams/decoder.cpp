#include "io/text/streams/decoder.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "base/fail.h"
#include "io/files/file.h"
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
                          {"BZh91AY", "compressed with bzip2"},
                          {"\xFD"
                           "7zXZ",
                           "compressed with xz"},
                          {"PAR1\x15", "a compressed Parquet file"},
                          {io::kGitLfsStart, "a Git LFS pointer"}});

}  // namespace

Decoder::Decoder(const DataFile& file, std::string_view first_chunk)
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

void Decoder::append(std::string_view chunk, std::string& text) {
  char* next = unfinished_.append(chunk).data();
  size_t left = unfinished_.size();
  const bool is_valid = convert(&next, &left);
  unfinished_.erase(0, unfinished_.size() - left);
  if (!is_valid) converted_ += '.';  // In its place, so that a "\r" before it ends its line.
  hand_on(text);
  if (!is_valid) refuse(lines_ + 1);
}

void Decoder::finish(std::string& text) {
  if (!unfinished_.empty()) refuse(lines_ + 1);
  convert(nullptr, nullptr);  // Some encodings hold a letter back, in case an accent follows.
  converted_.erase(converted_.find_last_not_of('\r') + 1);
  if (nuls_ > 0 && nuls_ >= lines_) refuse(line_of_nul_);
  if (!converted_.empty() || !at_line_start_) converted_ += '\n';
  hand_on(text);
}

bool Decoder::convert(char** bytes, size_t* left) {
  int error = E2BIG;
  while (error == E2BIG) {
    std::array<char, 16384> buffer;
    char* end = buffer.data();
    size_t room = buffer.size();
    error = iconv(converter_.get(), bytes, left, &end, &room) == SIZE_MAX ? errno : 0;
    converted_.append(buffer.data(), end);
  }
  return error != EILSEQ;
}

// A lone "\r" ends a line only where that is the file's custom; elsewhere it is part of a text.
void Decoder::hand_on(std::string& text) {
  constexpr std::string_view kByteOrderMark = kByteOrderMarks.front().first;
  constexpr size_t kMostHeldBack = 16;  // Of "\r", which may be the start of a line end.
  const size_t held = converted_.size() - (converted_.find_last_not_of('\r') + 1);
  const size_t ready = converted_.size() - std::min(held, kMostHeldBack);
  std::string_view rest = std::string_view(converted_).substr(0, ready);
  if (!ends_lines_in_return_ && rest.find_first_of("\r\n") != std::string_view::npos) {
    ends_lines_in_return_ = std::ranges::count(rest, '\r') > 2 * std::ranges::count(rest, '\n');
  }
  refuse_utf16(rest);
  while (!rest.empty()) {
    // On any line, since files get concatenated.
    if (at_line_start_ && rest.starts_with(kByteOrderMark))
      rest.remove_prefix(kByteOrderMark.size());
    const size_t end = ends_lines_in_return_ == true ? rest.find_first_of("\r\n") : rest.find('\n');
    std::string_view line = rest.substr(0, end);
    at_line_start_ = end != std::string_view::npos;
    rest.remove_prefix(line.size() + (at_line_start_ ? 1 : 0));
    while (at_line_start_ && line.ends_with('\r')) line.remove_suffix(1);
    text.append(line).append(at_line_start_ ? "\n" : "");
    lines_ += at_line_start_ ? 1 : 0;
  }
  converted_.erase(0, ready);
}

// UTF-16 can pass for UTF-8, but then has a NUL for every line break.
void Decoder::refuse_utf16(std::string_view added) {
  constexpr int64_t kTellingLines = 100;  // Before so many, the whole file decides.
  if (lines_ > kTellingLines && nuls_ >= lines_) refuse(line_of_nul_);
  const size_t first = marked_ ? std::string_view::npos : added.find('\0');
  if (first == std::string_view::npos) return;
  if (nuls_ == 0) line_of_nul_ = lines_ + last_line(added.substr(0, first));
  nuls_ += std::ranges::count(added, '\0');
}

void Decoder::refuse(int64_t line) const {
  fail(
      "{}:{}: this line is not {}{}", file_, line, encoding_,
      marked_
          ? ", as the file's byte-order mark says; repair or remove it"
          : message(". Repair it, or pass @encoding with the file's encoding: windows-1252 for "
                    "Western Europe, windows-1251 for Cyrillic, gb18030, utf-16le, or another that "
                    "`iconv -l` lists"));
}

}  // namespace mezzo
