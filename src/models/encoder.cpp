#include "mezzo/models/encoder.h"

#include "models/checkpoint.h"
#include "models/family.h"
#include "models/sequences.h"

namespace mezzo {

std::shared_ptr<Encoder> Encoder::from_pretrained(const std::string& name_or_path) {
  Checkpoint checkpoint(name_or_path);
  std::shared_ptr<Encoder> encoder = checkpoint.build_encoder(
      {.decoder = checkpoint.family().decoder_is_optional && checkpoint.has_module("decoder")});
  checkpoint.load_into(*encoder, {"pooler"});
  return encoder;
}

void Encoder::save_pretrained(const std::filesystem::path& folder) const {
  save_checkpoint(*this, config_of(*this), class_suffix_of(*this), folder);
}

at::Tensor Encoder::states_at(const Batch& batch, at::IntArrayRef rows) {
  check_rows(rows, batch.packing);
  return rows_at(forward(batch), rows);
}

at::Tensor Encoder::first_states(const Batch& batch) {
  return states_at(batch, first_rows(batch.packing));
}

}  // namespace mezzo
