#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "mezzo/core/errors.h"

namespace mezzo::test {

// Matches a function that throws an `Error` whose message holds every one of `parts`.
template <class Error = InputError>
auto fails_with(const auto&... parts) {
  return testing::ThrowsMessage<Error>(testing::AllOf(testing::HasSubstr(parts)...));
}

// Everything below `folder` that is not itself a folder, relative to it.
inline std::set<std::string> files_below(const std::filesystem::path& folder) {
  std::set<std::string> files;
  if (!std::filesystem::exists(folder)) return files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (!entry.is_directory()) files.insert(entry.path().lexically_relative(folder));
  }
  return files;
}

// Changes environment variables until it is destroyed.
class ScopedEnvironment {
 public:
  ScopedEnvironment() = default;
  ScopedEnvironment(const ScopedEnvironment&) = delete;
  ScopedEnvironment& operator=(const ScopedEnvironment&) = delete;
  ~ScopedEnvironment() {
    for (const auto& [name, value] : original_) assign(name, value);
  }

  // std::nullopt unsets the variable.
  void set(const std::string& name, const std::optional<std::string>& value) {
    const char* current = std::getenv(name.c_str());
    original_.try_emplace(name, current ? std::optional<std::string>(current) : std::nullopt);
    assign(name, value);
  }

 private:
  static void assign(const std::string& name, const std::optional<std::string>& value) {
    value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
  }

  std::map<std::string, std::optional<std::string>> original_;
};

}  // namespace mezzo::test
