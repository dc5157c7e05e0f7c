#pragma once

#include <filesystem>
#include <string_view>

namespace mezzo::io {

// The Hub's ETag is the SHA-256 of a large file, and Git's SHA-1 of any other. One of another form,
// as a mirror may give, says nothing against the file.
bool matches_etag(const std::filesystem::path& file, std::string_view etag);

}  // namespace mezzo::io
