#pragma once

#include <filesystem>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

namespace mezzo::io {

// Malformed text is an InputError that gives `origin` ("data.jsonl, line 3") and the position.
// So is text that is nested too deep or has too many values, and a file that is too large.
nlohmann::json parse_json(std::string_view text, std::string_view origin);
nlohmann::json read_json(const std::filesystem::path& path);

// The same, for what must hold an object, such as config.json.
nlohmann::json parse_json_object(std::string_view text, std::string_view origin);
nlohmann::json read_json_object(const std::filesystem::path& path);

// Atomic and indented. Bytes that are not UTF-8 become U+FFFD.
void write_json(const std::filesystem::path& path, const nlohmann::json& value);

}  // namespace mezzo::io
