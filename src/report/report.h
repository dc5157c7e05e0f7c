#pragma once

#include <filesystem>

namespace mezzo::report {

// Writes report.html, atomically, from what a run left in `folder`, and returns its path. Throws
// InputError if the folder holds no run or one of its files is damaged.
std::filesystem::path write_report(const std::filesystem::path& folder);

}  // namespace mezzo::report
