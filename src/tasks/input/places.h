#pragma once

#include <cstddef>
#include <cstdint>
#include <format>
#include <string>
#include <vector>

namespace mezzo::tasks {

// Names the places of records. In a file of several shards, the high bits of a line say which.
struct Places {
  static constexpr int64_t kLinesOfShard = int64_t{1} << 40;

  // "file:line"
  std::string of(int64_t line) const {
    const auto shard = static_cast<size_t>(line / kLinesOfShard);
    return std::format("{}:{}", shard < shards.size() ? shards[shard] : file, line % kLinesOfShard);
  }

  // For a message that has named another place in the file.
  std::string beside(int64_t line) const {
    return shards.empty() ? std::format("on line {}", line) : "at " + of(line);
  }

  std::string file;
  std::vector<std::string> shards{};
};

}  // namespace mezzo::tasks
