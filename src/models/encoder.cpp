#include "mezzo/models/encoder.h"

#include "models/checkpoint.h"
#include "models/family.h"

namespace mezzo {

std::shared_ptr<Encoder> Encoder::from_pretrained(const std::string& name_or_path) {
  const io::ModelSource source(name_or_path);
  const Config config = Config::read(source.require("config.json"));
  std::shared_ptr<Encoder> encoder = family_of(config).build(config);
  load_weights(*encoder, source, config, {"pooler"});
  return encoder;
}

void Encoder::save_pretrained(const std::filesystem::path& folder) const {
  save_checkpoint(*this, config_of(*this), "Model", folder);
}

}  // namespace mezzo
