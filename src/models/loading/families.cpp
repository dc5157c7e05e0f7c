#include "models/loading/families.h"

#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/join.h"
#include "mezzo/core/modules.h"

namespace mezzo {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string, Family> families;
};

// Families register while the statics of their own files are initialized.
Registry& registry() {
  static Registry instance;
  return instance;
}

}  // namespace

const Family* register_family(Family family) {
  const std::string type = family.model_type;
  if (type.empty() || !family.encoder || !family.initialize || family.embeddings.table.empty()) {
    fail("the family '{}' needs a model_type, an encoder, an initialize and embeddings.table",
         type);
  }
  if (family.prefix.empty()) family.prefix = type;
  const std::scoped_lock lock(registry().mutex);
  const auto [kept, is_new] = registry().families.try_emplace(type, std::move(family));
  if (!is_new) fail("there is a family with the model_type '{}' already", type);
  return &kept->second;
}

const Family& family_of(const Config& config) {
  // These point to the checkpoint's own Python classes, and to other configs.
  config.require_off({"auto_map", "configuration_files"});
  const std::string type = config.text("model_type", "");
  {
    const std::scoped_lock lock(registry().mutex);
    for (const auto& [name, family] : registry().families) {
      if (type.empty() ? family.takes_untyped_configs : name == type) return family;
    }
  }
  config.reject("model_type", "Mezzo has only: " + model_types([](const Family&) { return true; }));
}

std::string model_types(bool (*has)(const Family& family)) {
  const std::scoped_lock lock(registry().mutex);
  std::vector<std::string_view> types;
  for (const auto& [type, family] : registry().families) {
    if (has(family)) types.push_back(type);
  }
  return join(types);
}

Config config_of(const Encoder& encoder) {
  return {encoder.config_json(), "the encoder's config"};
}

std::shared_ptr<Encoder> outline_encoder(const Config& config, EncoderParts parts) {
  const Uninitialized weights_follow;
  const Family& family = family_of(config);
  std::shared_ptr<Encoder> encoder = family.encoder(config, parts);
  if (!encoder || !encoder->named_parameters().contains(family.embeddings.table)) {
    fail("the encoder of the family '{}' has no parameter '{}', which embeddings.table names",
         family.model_type, family.embeddings.table);
  }
  return encoder;
}

std::shared_ptr<Encoder> fresh_encoder(const Config& config, EncoderParts parts) {
  std::shared_ptr<Encoder> encoder = outline_encoder(config, parts);
  allocate_parameters(*encoder);
  initialize(*encoder, config);
  return encoder;
}

void initialize(const torch::nn::Module& module, const Config& config) {
  const Family& family = family_of(config);
  for (const auto& parameter : module.named_parameters()) {
    family.initialize(parameter.key(), parameter->detach(), config);
  }
}

void initialize_normally(std::string_view name, const at::Tensor& parameter, const Config& config) {
  if (parameter.dim() == 1) {
    parameter.fill_(name.ends_with("bias") ? 0 : 1);
  } else {
    parameter.normal_(0, config.number("initializer_range", 0.02));
  }
}

bool lacks_decoder(const Encoder& encoder) {
  return family_of(config_of(encoder)).decoder_is_optional &&
         !encoder.named_children().contains("decoder");
}

std::string_view class_suffix_of(const Encoder& encoder) {
  if (lacks_decoder(encoder)) return "BaseModel";
  return family_of(config_of(encoder)).encoder_suffix;
}

}  // namespace mezzo
