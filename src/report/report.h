#pragma once

#include <filesystem>

namespace mezzo::report {

// Writes report.html, atomically, from what a run left in `folder`, and returns its path. Throws
// InputError if the folder holds no run or its run.json is damaged. Damage to another file is
// noted on the page.
std::filesystem::path write_report(const std::filesystem::path& folder);

}  // namespace mezzo::report
