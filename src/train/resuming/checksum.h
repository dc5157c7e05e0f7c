#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace mezzo::train {

// The XXH3 hash of a regular file, as 16 hexadecimal digits. Throws InputError if it is unreadable.
std::string checksum_of(const std::filesystem::path& file);
std::string checksum_of_bytes(std::string_view bytes);

using FileChecksums = std::map<std::filesystem::path, std::string>;

// The same hash of what `read` takes from each of `files`, which may be pipes.
FileChecksums checksums_as_read(const std::vector<std::filesystem::path>& files,
                                const std::function<void()>& read);

}  // namespace mezzo::train
