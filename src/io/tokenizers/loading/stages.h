#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "io/limits.h"

// How tokenizer.json is laid out.
namespace mezzo::tokenizers {

// A stage is null, one step, or a Sequence that lists steps and further sequences.
struct Stage {
  const char* key;
  const char* list_key;
};

inline constexpr Stage kNormalizer{"normalizer", "normalizers"};
inline constexpr Stage kPreTokenizer{"pre_tokenizer", "pretokenizers"};
inline constexpr Stage kPostProcessor{"post_processor", "processors"};
inline constexpr Stage kDecoder{"decoder", "decoders"};

// In their order. `Json` may be const. `origin` names the file.
template <typename Json>
std::vector<Json*> steps_of(Json& pipeline, Stage stage, const std::string& origin) {
  std::vector<Json*> steps;
  const auto collect = [&](const auto& self, Json& step) -> void {
    if (step.at("type") == "Sequence") {
      for (Json& inner : step.at(stage.list_key)) self(self, inner);
    } else {
      steps.push_back(&step);
      limits::kStageSteps.check(steps.size(), origin);
    }
  };
  const auto root = pipeline.find(stage.key);
  if (root != pipeline.end() && !root->is_null()) collect(collect, *root);
  return steps;
}

// Older files leave it out.
inline std::string model_type_of(const nlohmann::json& pipeline) {
  const nlohmann::json& model = pipeline.at("model");
  if (model.contains("type")) return model["type"].get<std::string>();
  if (model.contains("merges")) return "BPE";
  return model.at("vocab").is_array() ? "Unigram" : "WordPiece";
}

}  // namespace mezzo::tokenizers
