#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "io/files/model_source.h"

// What a sentence-transformers folder puts after its encoder: modules.json, and the config.json of
// its pooling.
namespace mezzo {

struct SentenceModules {
  std::string pooling;  // "cls", "mean", or a mode that Mezzo lacks.
  bool normalize = false;
  std::vector<std::string> others;  // Such as "Dense".
};

// Empty unless the model has a modules.json that names a pooling.
std::optional<SentenceModules> read_sentence_modules(const io::ModelSource& model);

void write_sentence_modules(const std::filesystem::path& folder, const SentenceModules& modules,
                            int64_t width);

}  // namespace mezzo
