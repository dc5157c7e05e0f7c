#include "io/files/json_file.h"

#include <algorithm>
#include <cstddef>
#include <string>

#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "io/files/file.h"

namespace mezzo::io {
namespace {

using nlohmann::json;

constexpr int kMaxDepth = 128;

// Parsing and destroying a value use no recursion, so the depth can be checked afterwards.
bool deeper_than(const json& value, int levels) {
  if (!value.is_structured()) return false;
  return levels == 0 || std::ranges::any_of(value, [&](const json& child) {
           return deeper_than(child, levels - 1);
         });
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
  json value;
  try {
    value = json::parse(text);
  } catch (const json::exception& error) {
    fail("{} is not valid JSON: {}", origin, reason(error));
  }
  if (deeper_than(value, kMaxDepth)) fail("{} is nested more than {} deep", origin, kMaxDepth);
  return value;
}

json read_json(const std::filesystem::path& path) {
  return parse_json(read_file(path), path.string());
}

json read_json_object(const std::filesystem::path& path) {
  json value = read_json(path);
  if (!value.is_object()) {
    fail("{}: expected a JSON object, got {}", path.string(), value.type_name());
  }
  return value;
}

void write_json(const std::filesystem::path& path, const json& value) {
  write_file(path, value.dump(2, ' ', false, json::error_handler_t::replace) + '\n');
}

}  // namespace mezzo::io
