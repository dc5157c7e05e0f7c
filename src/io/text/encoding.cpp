#include "io/text/encoding.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <format>

#include "core/fail.h"
#include "core/log.h"
#include "io/files/file.h"
#include "io/text/string_utils.h"

namespace mezzo {
namespace {

using namespace std::string_view_literals;

void refuse_other_formats(const std::string& file, std::string_view bytes) {
  constexpr auto kSignatures = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"PK\x03\x04", "a zip archive or a spreadsheet"},
      {"\xD0\xCF\x11\xE0", "a spreadsheet"},
      {"\x1F\x8B", "compressed with gzip"},
      {"PAR1\x15", "a Parquet file"},
      {"\xFF\xFE\0\0"sv, "UTF-32"},
      {"\0\0\xFE\xFF"sv, "UTF-32"},
      {io::kGitLfsStart, "a Git LFS pointer"},
  });
  for (const auto& [signature, kind] : kSignatures) {
    if (bytes.starts_with(signature))
      fail("{} is {}; Mezzo needs the data as UTF-8 text", file, kind);
  }
}

// Without a byte-order mark, UTF-16 shows in the zero half of an ASCII character.
std::optional<std::endian> utf16_order(std::string_view bytes) {
  if (bytes.size() < 2) return std::nullopt;
  if (bytes.starts_with("\xFF\xFE") || bytes[1] == '\0') return std::endian::little;
  if (bytes.starts_with("\xFE\xFF") || bytes[0] == '\0') return std::endian::big;
  return std::nullopt;
}

std::string from_windows_1252(std::string_view bytes) {
  // Bytes 0x80 to 0x9F. Every other byte is its own code point.
  constexpr std::u32string_view kUnlikeLatin1 = U"€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8DŽ\x8F\x90‘’“”•–—˜™š›œ\x9DžŸ";
  static_assert(kUnlikeLatin1.size() == 32);
  std::string text;
  for (const char byte : bytes) {
    const char32_t c = static_cast<uint8_t>(byte);
    append_utf8(c >= 0x80 && c < 0xA0 ? kUnlikeLatin1[c - 0x80] : c, text);
  }
  return text;
}

// Bad bytes among more good multi-byte characters are damaged UTF-8, not another encoding.
std::string from_8_bit(const std::string& file, std::string bytes) {
  int64_t good = 0;
  int64_t bad = 0;
  int64_t first_bad_line = 0;
  for (std::string_view rest = bytes; !rest.empty();) {
    if (static_cast<uint8_t>(rest.front()) < 0x80) {
      rest.remove_prefix(1);
    } else if (pop_code_point(rest)) {
      ++good;
    } else if (bad++ == 0) {
      first_bad_line = last_line(std::string_view(bytes).substr(0, bytes.size() - rest.size()));
    }
  }
  if (bad == 0) return bytes;
  if (good >= bad) {
    fail("{}:{}: this line is not UTF-8, although others are; repair or remove it", file,
         first_bad_line);
  }
  log(LogLevel::warning,
      std::format(
          "{}:{}: not UTF-8, so the file is read as Windows-1252; if that is wrong, save it "
          "as UTF-8",
          file, first_bad_line));
  return from_windows_1252(bytes);
}

}  // namespace

void TextDecoder::append(std::string_view chunk) {
  if (!std::exchange(started_, true)) {
    refuse_other_formats(file_, chunk);
    utf16_ = utf16_order(chunk);
  }
  if (utf16_) {
    append_utf16(chunk, *utf16_);
  } else {
    text_ += chunk;
  }
}

std::string TextDecoder::finish() && {
  if (!unfinished_.empty()) refuse_utf16();
  return utf16_ ? std::move(text_) : from_8_bit(file_, std::move(text_));
}

void TextDecoder::append_utf16(std::string_view chunk, std::endian order) {
  const std::string_view bytes = unfinished_.append(chunk);
  const size_t high = order == std::endian::big ? 0 : 1;
  const auto unit_at = [&](size_t i) -> char32_t {
    return (static_cast<uint8_t>(bytes[i + high]) << 8) | static_cast<uint8_t>(bytes[i + 1 - high]);
  };
  size_t done = 0;
  for (; done + 2 <= bytes.size(); done += 2) {
    char32_t c = unit_at(done);
    if (c >= 0xD800 && c <= 0xDFFF) {
      if (done + 4 > bytes.size()) break;
      done += 2;
      const char32_t low = unit_at(done);
      if (c > 0xDBFF || low < 0xDC00 || low > 0xDFFF) refuse_utf16();
      c = join_surrogates(c, low);
    }
    append_utf8(c, text_);
  }
  unfinished_.erase(0, done);
}

void TextDecoder::refuse_utf16() const {
  fail("{}:{}: the UTF-16 text is damaged", file_, last_line(text_));
}

}  // namespace mezzo
