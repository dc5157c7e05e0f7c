#include "models/family.h"

#include <array>
#include <string>

#include "core/join.h"

namespace mezzo {

const Family& family_of(const Config& config) {
  static const std::array families{bert_family(), mobilebert_family(), funnel_family(), t5_family(),
                                   mt5_family()};
  // These point to the checkpoint's own Python classes, and to other configs.
  config.require_off({"auto_map", "configuration_files"});
  // The first BERT checkpoints predate this key.
  const std::string model_type = config.text("model_type", "bert");
  std::vector<std::string_view> known;
  for (const Family& family : families) {
    if (family.model_type == model_type) return family;
    known.push_back(family.model_type);
  }
  config.reject("model_type", "Mezzo has only: " + join(known));
}

Config config_of(const Encoder& encoder) {
  return {encoder.config_json(), "the encoder's config"};
}

bool lacks_decoder(const Encoder& encoder) {
  return family_of(config_of(encoder)).decoder_is_optional &&
         !encoder.named_children().contains("decoder");
}

std::string_view class_suffix_of(const Encoder& encoder) {
  return lacks_decoder(encoder) ? "BaseModel" : family_of(config_of(encoder)).encoder_suffix;
}

void initialize(const torch::nn::Module& module, const Config& config) {
  const Family& family = family_of(config);
  for (const auto& parameter : module.named_parameters()) {
    family.initialize(parameter.key(), parameter->detach(), config);
  }
}

}  // namespace mezzo
