#include "io/text/text_file.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <format>
#include <string_view>
#include <utility>

#include "core/fail.h"
#include "io/files/file.h"
#include "io/text/string_utils.h"
#include "mezzo/core/log.h"

namespace mezzo {
namespace {

using namespace std::string_view_literals;

int64_t last_line(std::string_view text) {
  return 1 + std::ranges::count(text, '\n');
}

void refuse_other_formats(const std::string& file, std::string_view bytes) {
  constexpr auto kSignatures = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"PK\x03\x04", "a zip archive or a spreadsheet"},
      {"\xD0\xCF\x11\xE0", "a spreadsheet"},
      {"\x1F\x8B", "compressed with gzip"},
      {"PAR1\x15", "a Parquet file"},
      {"\xFF\xFE\0\0"sv, "UTF-32"},
      {"\0\0\xFE\xFF"sv, "UTF-32"},
      {"version https://git-lfs", "a Git LFS pointer"},
  });
  for (const auto& [signature, kind] : kSignatures) {
    if (bytes.starts_with(signature))
      fail("{} is {}; Mezzo needs the data as UTF-8 text", file, kind);
  }
}

std::string from_utf16(const std::string& file, std::string_view bytes, std::endian order) {
  const size_t high_byte = order == std::endian::big ? 0 : 1;
  std::string text;
  const auto refuse = [&] { fail("{}:{}: the UTF-16 text is damaged", file, last_line(text)); };
  const auto pop_unit = [&] {
    if (bytes.size() < 2) refuse();
    const char32_t unit =
        (static_cast<uint8_t>(bytes[high_byte]) << 8) | static_cast<uint8_t>(bytes[1 - high_byte]);
    bytes.remove_prefix(2);
    return unit;
  };
  while (!bytes.empty()) {
    char32_t c = pop_unit();
    if (c >= 0xD800 && c <= 0xDFFF) {
      const char32_t low = pop_unit();
      if (c > 0xDBFF || low < 0xDC00 || low > 0xDFFF) refuse();
      c = join_surrogates(c, low);
    }
    append_utf8(c, text);
  }
  return text;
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

std::string to_utf8(const std::string& file, std::string bytes) {
  // Without a byte-order mark, UTF-16 shows in the zero half of an ASCII character.
  const bool long_enough = bytes.size() >= 2;
  if (bytes.starts_with("\xFF\xFE") || (long_enough && bytes[1] == '\0')) {
    return from_utf16(file, bytes, std::endian::little);
  }
  if (bytes.starts_with("\xFE\xFF") || (long_enough && bytes[0] == '\0')) {
    return from_utf16(file, bytes, std::endian::big);
  }
  return from_8_bit(file, std::move(bytes));
}

// A lone "\r" ends a line only where that is the file's custom; elsewhere it is part of a text.
std::string with_unix_line_ends(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const bool old_mac = std::ranges::count(text, '\r') > 2 * std::ranges::count(text, '\n');
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    // On any line, since files get concatenated.
    if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    std::string_view line = text.substr(0, old_mac ? text.find_first_of("\r\n") : text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    while (line.ends_with('\r')) line.remove_suffix(1);
    result.append(line).push_back('\n');
  }
  return result;
}

}  // namespace

std::string read_text_file(const std::filesystem::path& path) {
  std::string bytes = io::read_file(path);
  refuse_other_formats(path.string(), bytes);
  return with_unix_line_ends(to_utf8(path.string(), std::move(bytes)));
}

}  // namespace mezzo
