#pragma once

#include <torch/nn/module.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "mezzo/core/batch.h"
#include "mezzo/core/export.h"
#include "mezzo/models/config.h"

namespace MEZZO_PUBLIC mezzo {

/// An encoder of any family, without a head. Parameters carry the names that Transformers gives
/// them. Like any LibTorch module it starts in training mode. To add a family, derive from it and
/// call `register_family`.
class Encoder : public torch::nn::Module {
 public:
  /// The `max_length` of a model that has no table of positions.
  static constexpr int64_t kUnlimitedLength = int64_t{1} << 24U;

  /// Loads a Transformers folder or Hub id into fp32 weights. Throws InputError, naming the file,
  /// setting or tensor, if it cannot.
  static std::shared_ptr<Encoder> from_pretrained(const std::string& name_or_path);

  /// Draws all weights afresh, from LibTorch's generator. Throws InputError, naming the setting,
  /// for one that its family does not build.
  static std::shared_ptr<Encoder> from_config(const Config& config);

  /// Writes `config.json` and `model.safetensors`, creating the folder if needed. They replace all
  /// the files of any model there, or none. Throws InputError if one cannot be created, and
  /// std::system_error if writing fails.
  void save_pretrained(const std::filesystem::path& folder) const;

  /// `[tokens, width]`, fp32. Throws InputError for an encoder that shortens its sequences and was
  /// published without the decoder that lengthens them again.
  virtual at::Tensor forward(const Batch& batch) = 0;

  /// `[rows, width]`, fp32: those rows of `forward`, with less work where the others are needed
  /// only in part. Throws InputError if a row is out of range.
  virtual at::Tensor states_at(const Batch& batch, at::IntArrayRef rows);

  /// `[sequences, width]`, fp32: `states_at` the first token of each sequence or, without that
  /// decoder, the first states of the last block.
  virtual at::Tensor first_states(const Batch& batch);

  /// `[sequences, width]`, fp32: the vector that this family classifies, such as a pooler's output
  /// or the mean token. By default it is `first_states`. Throws InputError if the encoder was
  /// loaded without its pooler, as it is under a head for tokens.
  virtual at::Tensor pooled(const Batch& batch) { return first_states(batch); }

  /// The size of a token's state.
  virtual int64_t width() const = 0;

  /// Ids run from 0 up to this.
  virtual int64_t vocab_size() const = 0;

  /// The most tokens that one sequence may have.
  virtual int64_t max_length() const { return kUnlimitedLength; }

  /// Throws InputError unless the batch's tensors fit its packing, and its sequences this model.
  void check_batch(const Batch& batch) const;

  /// The text of a Transformers `config.json` for this encoder.
  const std::string& config_json() const { return config_json_; }

 protected:
  explicit Encoder(const Config& config) : config_json_(config.dump()) {}

 private:
  std::string config_json_;
};

}  // namespace MEZZO_PUBLIC mezzo
