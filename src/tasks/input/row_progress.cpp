#include "tasks/input/row_progress.h"

#include <format>

namespace mezzo::tasks {

RowProgress::RowProgress(std::string_view verb, std::string_view file, int64_t total)
    : what_(std::format("{} {}", verb, file)), total_(total) {}

void RowProgress::advance(int64_t records) {
  done_ += records;
  const double seconds = std::chrono::duration<double>(Clock::now() - start_).count();
  if (seconds < 1) return;
  if (total_ == 0) {
    status_.show(std::format("{}: {} records", what_, done_));
    return;
  }
  const double share = static_cast<double>(done_) / static_cast<double>(total_);
  status_.show(std::format("{}: {}/{} records, {}", what_, done_, total_,
                           io::format_time_left(share, 1 - share, seconds)));
}

}  // namespace mezzo::tasks
