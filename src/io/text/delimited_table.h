#pragma once

#include <filesystem>
#include <string_view>

#include "io/text/table.h"

namespace mezzo {

// CSV, TSV and their like, with or without a header. Every row must have every column.
Table parse_delimited_table(const std::filesystem::path& path, std::string_view content,
                            const TableHints& hints);

}  // namespace mezzo
