#include "io/rows/row_cache.h"

#include <dlfcn.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <format>
#include <system_error>

#include "io/files/checksum.h"
#include "io/files/hub/settings.h"

namespace mezzo::io {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kEntryMark = ".mezzo-rows";
constexpr std::chrono::days kKeptFor{30};

// The size and time of the library that this code is in.
std::string this_build() {
  Dl_info library{};
  dladdr(&kEntryMark, &library);
  const fs::path file = library.dli_fname != nullptr ? library.dli_fname : "";
  std::error_code ignored;
  return std::format("{} {}", fs::file_size(file, ignored),
                     fs::last_write_time(file, ignored).time_since_epoch().count());
}

}  // namespace

fs::path row_cache_folder() {
  if (const fs::path chosen = chosen_cache(); !chosen.empty()) return chosen / "mezzo";
  const char* own = std::getenv("MEZZO_DATA_CACHE");
  return own != nullptr && *own != '\0' ? fs::path(own) : user_cache() / "mezzo" / "data";
}

fs::path row_cache_entry(std::string_view recipe) {
  static const std::string build = this_build();
  const uint64_t seed = hash_of(build);
  return row_cache_folder() /
         std::format("{:016x}{:016x}{}", hash_of(recipe, seed), hash_of(recipe, ~seed), kEntryMark);
}

bool prepare_row_cache() {
  const fs::path folder = row_cache_folder();
  std::error_code ignored;
  if (fs::create_directories(folder, ignored))
    fs::permissions(folder, fs::perms::owner_all, ignored);
  if (!fs::is_directory(folder, ignored) || access(folder.c_str(), W_OK | X_OK) != 0) return false;
  // With their locks, and what killed writers left. A run that has one mapped keeps its rows.
  const auto oldest = fs::file_time_type::clock::now() - kKeptFor;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const bool is_own = entry.path().filename().native().find(kEntryMark) != std::string::npos;
    if (is_own && entry.last_write_time(ignored) < oldest) fs::remove(entry, ignored);
  }
  return true;
}

}  // namespace mezzo::io
