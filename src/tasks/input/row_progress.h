#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "io/files/status_line.h"

namespace mezzo::tasks {

// Shows how far a pass over a file's records is, once it has lasted a second.
class RowProgress {
 public:
  // `total` is 0 if it is not known.
  RowProgress(std::string_view verb, std::string_view file, int64_t total = 0);

  void advance(int64_t records);

 private:
  using Clock = std::chrono::steady_clock;

  std::string what_;
  int64_t total_;
  int64_t done_ = 0;
  Clock::time_point start_ = Clock::now();
  io::StatusLine status_;
};

}  // namespace mezzo::tasks
