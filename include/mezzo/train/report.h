#pragma once

#include <filesystem>

#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

/// Writes `report.html` again from the files of the run in `output_dir`, and returns its path.
/// Throws InputError if there is no run, or a file of that name is not Mezzo's.
std::filesystem::path write_report(const std::filesystem::path& output_dir);

}  // namespace MEZZO_PUBLIC mezzo
