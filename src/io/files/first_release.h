#pragma once

#include <nlohmann/json.hpp>

#include "io/files/json_file.h"
#include "io/files/model_source.h"

// Mezzo 0.1 trained by the settings in mezzo.json alone, and copied other files that may disagree.
// Later folders state the run's settings in the files that other libraries read.
namespace mezzo::io {

// The key of mezzo.json that marks a later folder.
inline constexpr const char* kFilesAgreeKey = "other_files_agree";

inline bool is_from_first_release(const ModelSource& source) {
  const auto path = source.find("mezzo.json");
  return path && !read_json_object(*path).contains(kFilesAgreeKey);
}

}  // namespace mezzo::io
