#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace mezzo::io {

// Rows of bytes, by their numbers, with a summary of them all. A few megabytes stay in memory. More
// go to a file of the cache, which is mapped, so that they take no memory and serve later runs too.
class RowFile {
 public:
  using Add = std::function<void(std::string_view row)>;
  // Adds the rows, and returns their summary.
  using Write = std::function<std::string(const Add& add)>;

  RowFile() = default;

  // Calls `write` unless the cache has whole rows of this `recipe`, which says all that they depend
  // on. Those of an empty one are not kept. If several processes ask at once, one writes, and the
  // others' `write` is cut short by an exception. `name` stands for the rows in messages.
  RowFile(const std::string& recipe, std::string_view name, const Write& write);

  int64_t size() const { return size_; }
  uint64_t bytes() const { return bytes_.size(); }
  std::string_view summary() const { return summary_; }

  // Threads may call it at once.
  std::string_view row(int64_t number) const;

  // Gives back the pages that reading has brought in. Views of rows stay valid.
  void release() const;

 private:
  class Writer;

  bool adopt(std::string_view bytes, std::shared_ptr<const void> owner);
  bool map(const std::string& path);
  bool open_cached(const std::string& path);

  std::shared_ptr<const void> owner_;
  std::string_view bytes_;
  std::string_view index_;
  std::string_view summary_;
  int64_t size_ = 0;
  bool is_mapped_ = false;
};

}  // namespace mezzo::io
