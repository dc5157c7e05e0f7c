#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "io/limits.h"
#include "mezzo/io/records.h"

namespace mezzo {

// A text file's content as UTF-8 with "\n" line ends and no byte-order mark. Reading stops at bytes
// that are not in the file's encoding, and at a line, or a record of JSON, that is over its limit.
std::string read_text_file(const DataFile& file,
                           const limits::Limit& line_bytes = limits::kRecordBytes);

// For what read_text_file gave, or its beginning.
bool is_json(const std::filesystem::path& path, std::string_view content);

}  // namespace mezzo
