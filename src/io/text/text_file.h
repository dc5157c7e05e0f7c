#pragma once

#include <filesystem>
#include <string>

namespace mezzo {

// A text file's content as UTF-8 with "\n" line ends and no byte-order mark. The file may be UTF-8,
// UTF-16 or, with a warning, Windows-1252.
std::string read_text_file(const std::filesystem::path& path);

}  // namespace mezzo
