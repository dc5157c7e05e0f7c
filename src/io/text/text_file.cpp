#include "io/text/text_file.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/letter_case.h"
#include "io/files/file.h"
#include "io/text/encoding.h"
#include "io/text/record_meter.h"
#include "io/text/string_utils.h"

namespace mezzo {
namespace {

// A lone "\r" ends a line only where that is the file's custom; elsewhere it is part of a text.
std::string with_unix_line_ends(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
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

}  // namespace

std::string read_text_file(const std::filesystem::path& path, const limits::Limit& line_bytes) {
  TextDecoder decoder(path.string());
  std::optional<RecordMeter> meter;
  io::read_chunks(path, [&](std::string_view chunk) {
    decoder.append(chunk);
    const std::string_view text = decoder.text_so_far();
    if (!meter) meter.emplace(path.string(), is_json(path, with_unix_line_ends(text)), line_bytes);
    meter->measure(text);
  });
  return with_unix_line_ends(std::move(decoder).finish());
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
