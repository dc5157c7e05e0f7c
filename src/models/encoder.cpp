#include "mezzo/models/encoder.h"

#include "models/common/sequences.h"
#include "models/loading/families.h"
#include "models/loading/stored_model.h"

namespace mezzo {

std::shared_ptr<Encoder> Encoder::from_pretrained(const std::string& name_or_path) {
  StoredModel pretrained(name_or_path);
  std::shared_ptr<Encoder> encoder = pretrained.build_encoder(
      {.decoder = pretrained.family().decoder_is_optional && pretrained.has_module("decoder")});
  pretrained.load_into(*encoder, {"pooler"});
  return encoder;
}

std::shared_ptr<Encoder> Encoder::from_config(const Config& config) {
  return fresh_encoder(config, {});
}

void Encoder::check_batch(const Batch& batch) const {
  check_sequences(batch, max_length());
}

void Encoder::save_pretrained(const std::filesystem::path& folder) const {
  save_model(*this, config_of(*this), class_suffix_of(*this), folder);
}

at::Tensor Encoder::states_at(const Batch& batch, at::IntArrayRef rows) {
  check_rows(rows, batch.packing);
  return rows_at(forward(batch), rows);
}

at::Tensor Encoder::first_states(const Batch& batch) {
  return states_at(batch, first_rows(batch.packing));
}

}  // namespace mezzo
