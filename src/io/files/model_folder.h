#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

// Saving into a folder that may hold another model.
namespace mezzo::io {

class FolderLock;

enum class Part : std::uint8_t { model, tokenizer, both };

// The files in the folder that a loader would take for pieces of `part`, the weights first.
std::vector<std::string> files_in(const std::filesystem::path& folder, Part part);

bool is_tokenizer_file(std::string_view name);

// Where files are written, within the folder that they are for. No reader looks there.
constexpr std::string_view kStagingFolder = "tmp-checkpoint-new";
// What that is called once it is complete. It stays complete until the save's last rename.
constexpr std::string_view kStagedFolder = "tmp-checkpoint-whole";

// Fills the folder that it is given.
using FolderWriter = std::function<void(const std::filesystem::path&)>;

// Replaces all of files_in(folder, part) with those that `write` makes. If `write` throws,
// nothing has changed. A kill leaves the old files, the new ones, or a folder that nothing loads.
// Calls may nest. The first form creates the folder, and waits for its lock.
void save_files(const std::filesystem::path& folder, Part part, const FolderWriter& write);
void save_files(const FolderLock& lock, Part part, const FolderWriter& write);

// Throws InputError, saying where the model is, if a kill has left the folder without one.
void reject_unfinished_save(const std::filesystem::path& folder);

}  // namespace mezzo::io
