#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// The folder that keeps large data sets, parsed and tokenized. docs/data.md describes it.
namespace mezzo::io {

// Neither creates anything.
std::filesystem::path row_cache_folder();

// The file for rows that are made from all that `recipe` says. Another build of Mezzo has another.
std::filesystem::path row_cache_entry(std::string_view recipe);

// Creates the folder, for its owner alone, and removes the entries that no run has used for 30
// days. False if it cannot be written to.
bool prepare_row_cache();

}  // namespace mezzo::io
