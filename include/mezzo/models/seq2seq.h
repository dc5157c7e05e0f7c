#pragma once

#include <torch/nn/module.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "mezzo/core/batch.h"
#include "mezzo/core/loss.h"

namespace mezzo {

/// The options of Transformers' `generate`, with its names.
struct GenerationOptions {
  int64_t max_new_tokens = 128;  ///< 1 or more, the end token included.
  int64_t num_beams = 1;         ///< 1 is greedy.
  double length_penalty = 1;     ///< A finished beam's log-probability is divided by length^this.
};

/// An encoder and a decoder that writes text: Transformers' `T5ForConditionalGeneration` and
/// `MT5ForConditionalGeneration`. Like any LibTorch module it starts in training mode. Only Mezzo
/// can subclass it.
class Seq2Seq : public torch::nn::Module {
 public:
  /// Loads a Transformers folder or Hub id into fp32 weights. Throws InputError, naming the file,
  /// setting or tensor, if it cannot.
  static std::shared_ptr<Seq2Seq> from_pretrained(const std::string& name_or_path);

  /// Writes `config.json` and `model.safetensors`, creating the folder if needed. Throws as
  /// `Encoder::save_pretrained` does.
  virtual void save_pretrained(const std::filesystem::path& folder) const = 0;

  /// Logits, `[target tokens, vocabulary]` in fp32: each row predicts a target token from the
  /// source and the target tokens before it. A target is a tokenized text, with its end token.
  /// Throws InputError unless each source has one target.
  virtual at::Tensor forward(const Batch& sources, const Batch& targets) = 0;

  /// The cross-entropy of `forward` against the targets' tokens, which it counts, in a fraction
  /// of the memory. Throws as `forward` does.
  virtual Loss loss(const Batch& sources, const Batch& targets) = 0;

  /// The tokens written for each source, up to and including the end token if it was reached. Runs
  /// without gradients or dropout, in the precision of the enclosing scope. Throws InputError
  /// for an option that is out of range, and NumericalError if a logit is not finite.
  virtual std::vector<std::vector<int32_t>> generate(const Batch& sources,
                                                     const GenerationOptions& options) = 0;

  /// Ids run from 0 up to this.
  virtual int64_t vocab_size() const = 0;

 private:
  friend class T5Seq2Seq;

  Seq2Seq() = default;
};

}  // namespace mezzo
