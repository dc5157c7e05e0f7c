#pragma once

#include <filesystem>
#include <string>

namespace mezzo::train {

// The XXH3 hash of a regular file, as 16 hexadecimal digits. Throws InputError if it is unreadable.
std::string checksum_of(const std::filesystem::path& file);

}  // namespace mezzo::train
