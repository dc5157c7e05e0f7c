#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace mezzo::test {

// A path below tests/fixtures.
std::filesystem::path fixture(std::string_view name);

// A path below the real data sets: $MEZZO_DATA_DIR, or ../shared/data beside the checkout.
// Empty if it does not exist; the test then skips.
std::optional<std::filesystem::path> real_data(std::string_view name);

std::string read_file(const std::filesystem::path& path);

// A fresh folder, removed with this object.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::filesystem::path& path() const { return path_; }

  // Writes a file, and any folders above it, and returns its path.
  std::filesystem::path write(std::string_view name, std::string_view content) const;

 private:
  std::filesystem::path path_;
};

}  // namespace mezzo::test
