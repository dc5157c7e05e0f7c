#include "io/files/json_file.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "io/files/file.h"
#include "io/files/json_outline.h"
#include "io/limits.h"

namespace mezzo::io {
namespace {

using nlohmann::json;

// A value takes up to fifty times the memory of its text. Each follows a bracket or a comma.
void check_limits(std::string_view text, std::string_view origin) {
  using Mark = JsonOutline::Mark;
  JsonOutline outline;
  std::int64_t values = 0;
  for (std::size_t i = 0; i < text.size(); i = outline.skip_text(text, i + 1)) {
    const Mark mark = outline.next(text[i]);
    if (mark != Mark::open && mark != Mark::comma) continue;
    limits::kJsonDepth.check(outline.open().size(), origin);
    limits::kJsonValues.check(++values, origin);
  }
}

// Drops the exception's id, and its quotation of the input, which may be huge or binary.
std::string_view reason(const json::exception& error) {
  constexpr std::size_t kMaxLength = 200;
  std::string_view text = error.what();
  text.remove_prefix(text.find(' ') + 1);
  return text.substr(0, std::min(text.find("; last read:"), kMaxLength));
}

}  // namespace

json parse_json(std::string_view text, std::string_view origin) {
  check_limits(text, origin);
  try {
    return json::parse(text);
  } catch (const json::exception& error) {
    // A number that overflows is quoted whole.
    fail("{} is not valid JSON: {:.250}", origin, reason(error));
  }
}

json parse_json_object(std::string_view text, std::string_view origin) {
  json value = parse_json(text, origin);
  if (!value.is_object()) fail("{}: expected a JSON object, got {}", origin, value.type_name());
  return value;
}

json read_json(const std::filesystem::path& path) {
  return parse_json(read_file(path, limits::kModelFileBytes), path.native());
}

json read_json_object(const std::filesystem::path& path) {
  return parse_json_object(read_file(path, limits::kModelFileBytes), path.native());
}

void write_json(const std::filesystem::path& path, const json& value) {
  write_file(path, value.dump(2, ' ', false, json::error_handler_t::replace) + '\n');
}

}  // namespace mezzo::io
