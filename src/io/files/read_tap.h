#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

namespace mezzo::io {

// While it lives, it sees each chunk that read_chunks hands on in this thread. That is the only way
// to learn what a pipe held, since a pipe can be read once. A later tap hides an earlier one.
class ReadTap {
 public:
  using Observer = std::function<void(const std::filesystem::path&, std::string_view chunk)>;

  explicit ReadTap(Observer observer);
  ReadTap(const ReadTap&) = delete;
  ReadTap& operator=(const ReadTap&) = delete;
  ~ReadTap();

  static void notify(const std::filesystem::path& path, std::string_view chunk);

 private:
  Observer observer_;
  const ReadTap* hidden_;
};

}  // namespace mezzo::io
