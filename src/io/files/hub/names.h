#pragma once

#include <string_view>

// Checks for text that becomes part of a URL or of a path in the cache.
namespace mezzo::io {

// Up to 200 letters, digits, '-', '_' and '.', other than "." and "..".
bool is_plain_name(std::string_view text);

// Plain names joined by '/', up to 200 bytes in all. It cannot leave the folder that it is appended
// to.
bool is_plain_path(std::string_view text);

// Looser, for the files of a data set: any names joined by '/', without control codes, "." or "..".
bool is_inner_path(std::string_view text);

// "name" or "owner/name", by huggingface_hub's rules.
bool is_hub_id(std::string_view text);

// 40 lower-case hexadecimal digits.
bool is_commit(std::string_view text);

}  // namespace mezzo::io
