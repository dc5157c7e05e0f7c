#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace mezzo::train {

// Within a checkpoint, the folder of all that a model does not need.
constexpr std::string_view kStateFolder = "resume";

// What a checkpoint held when it was written.
struct Manifest {
  struct File {
    uint64_t bytes = 0;
    std::string checksum;
  };

  std::string run;                    // The same in all checkpoints of a run, across resumes.
  int64_t saved_at = 0;               // Microseconds since 1970.
  std::map<std::string, File> files;  // By their paths within the checkpoint.
};

std::string new_run_id();

// Lists every file in the checkpoint, so it comes last.
void write_manifest(const std::filesystem::path& checkpoint, const std::string& run);

// Empty if there is none that this version can read.
std::optional<Manifest> find_manifest(const std::filesystem::path& checkpoint);

// Reads every file. Throws InputError, naming the first that is missing or has changed, and also if
// the checkpoint has no manifest or one of a later format.
Manifest verify_checkpoint(const std::filesystem::path& checkpoint);

}  // namespace mezzo::train
