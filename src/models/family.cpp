#include "models/family.h"

#include <array>
#include <string>

namespace mezzo {
namespace {

constexpr std::array kFamilies{
    Family{"bert", "bert", "Bert", build_bert},
};

}  // namespace

const Family& family_of(const Config& config) {
  // The first BERT checkpoints predate this key.
  const std::string model_type = config.text("model_type", "bert");
  std::string known;
  for (const Family& family : kFamilies) {
    if (family.model_type == model_type) return family;
    known.append(known.empty() ? "" : ", ").append(family.model_type);
  }
  config.reject("model_type", "Mezzo has only: " + known);
}

Config config_of(const Encoder& encoder) {
  return {encoder.config_json(), "the encoder's config"};
}

}  // namespace mezzo
