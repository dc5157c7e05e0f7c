#include "support/files.h"

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <system_error>
#include "base/remove_tree.h"

namespace mezzo::test {

namespace fs = std::filesystem;

fs::path fixture(std::string_view name) {
  return fs::path(MEZZO_SOURCE_DIR) / "tests/fixtures" / name;
}

std::optional<fs::path> real_data(std::string_view name) {
  const char* root = std::getenv("MEZZO_DATA_DIR");
  const fs::path path =
      fs::path(root != nullptr ? root : MEZZO_SOURCE_DIR "/../shared/data") / name;
  return fs::exists(path) ? std::optional(path) : std::nullopt;
}

std::string read_file(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::system_error(errno, std::generic_category(), path.string());
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

TempDir::TempDir() {
  std::string name = fs::temp_directory_path() / "mezzo-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(), name);
  path_ = name;
}

TempDir::~TempDir() {
  std::error_code ignored;
  remove_tree(path_, ignored);
}

fs::path TempDir::write(std::string_view name, std::string_view content) const {
  fs::path path = path_ / name;
  fs::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << content;
  return path;
}

}  // namespace mezzo::test
