#pragma once

#include <torch/nn/module.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>

#include "mezzo/core/batch.h"

namespace mezzo {

/// BERT, MobileBERT, Funnel or T5's encoder, without a head. Parameters carry the names that
/// Transformers gives them. Like any LibTorch module it starts in training mode. Only Mezzo can
/// subclass it; to build on one, register it in a module of your own.
class Encoder : public torch::nn::Module {
 public:
  /// Loads a Transformers folder or Hub id into fp32 weights. Throws InputError, naming the file,
  /// setting or tensor, if it cannot.
  static std::shared_ptr<Encoder> from_pretrained(const std::string& name_or_path);

  /// Writes `config.json` and `model.safetensors`, creating the folder if needed. They replace all
  /// the files of any model there, or none. Throws InputError if one cannot be created, and
  /// std::system_error if writing fails.
  void save_pretrained(const std::filesystem::path& folder) const;

  /// `[tokens, width]`, fp32. Throws InputError for a Funnel of the `-base` form, which has no
  /// decoder.
  virtual at::Tensor forward(const Batch& batch) = 0;

  /// `[rows, width]`, fp32: those rows of `forward`, with less work where the others are needed
  /// only in part. Throws InputError if a row is out of range.
  virtual at::Tensor states_at(const Batch& batch, at::IntArrayRef rows);

  /// `[sequences, width]`, fp32: `states_at` the first token of each sequence or, for a Funnel with
  /// no decoder, the first states of its last block.
  virtual at::Tensor first_states(const Batch& batch);

  /// `[sequences, width]`, fp32: the vector that this family classifies. That is the pooler's
  /// output for BERT and MobileBERT, `<cls>` after the last block for Funnel, and the mean token
  /// for T5. Throws InputError if the encoder was loaded without its pooler, as it is under a head
  /// for tokens.
  virtual at::Tensor pooled(const Batch& batch) = 0;

  /// The size of a token's state.
  virtual int64_t width() const = 0;

  /// Ids run from 0 up to this.
  virtual int64_t vocab_size() const = 0;

  /// The most tokens that one sequence may have: 2^24 for Funnel and T5, which have no limit.
  virtual int64_t max_length() const = 0;

  /// The text of a Transformers `config.json` for this encoder.
  const std::string& config_json() const { return config_json_; }

 private:
  friend class FamilyEncoder;

  explicit Encoder(std::string config_json) : config_json_(std::move(config_json)) {}

  std::string config_json_;
};

}  // namespace mezzo
