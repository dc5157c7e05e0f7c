#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace mezzo::train {

// The XXH3 hash of a regular file, as 16 hexadecimal digits. Throws InputError if it is unreadable.
std::string checksum_of(const std::filesystem::path& file);
std::string checksum_of_bytes(std::string_view bytes);

}  // namespace mezzo::train
