#pragma once

#include <torch/nn/module.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "mezzo/core/batch.h"
#include "mezzo/core/export.h"
#include "mezzo/core/loss.h"
#include "mezzo/models/config.h"
#include "mezzo/models/step_decoder.h"

namespace MEZZO_PUBLIC mezzo {

/// Options of Transformers' `generate`, with its names. What is left unset follows the model's
/// `generation_config.json`, and is otherwise 128 tokens, one beam and a penalty of 1.
struct GenerationOptions {
  std::optional<int64_t> max_new_tokens;  ///< 1 or more, the end token included.
  std::optional<int64_t> num_beams;       ///< 1 is greedy.
  std::optional<double> length_penalty;   ///< A finished beam's score is divided by length^this.
};

/// An encoder and a decoder that writes text: Transformers' `...ForConditionalGeneration`. Like any
/// LibTorch module it starts in training mode. A `Family` may derive one of its own.
class Seq2Seq : public torch::nn::Module {
 public:
  /// Loads a Transformers folder or Hub id into fp32 weights. Throws InputError, naming the file,
  /// setting or tensor, if it cannot. A `generation_config` file takes the place of the model's
  /// own.
  static std::shared_ptr<Seq2Seq> from_pretrained(
      const std::string& name_or_path, const std::filesystem::path& generation_config = {});

  /// Writes `config.json`, `generation_config.json` and `model.safetensors`, creating the folder if
  /// needed. Throws as `Encoder::save_pretrained` does.
  void save_pretrained(const std::filesystem::path& folder) const;

  /// Logits, `[target tokens, vocabulary]` in fp32: each row predicts a target token from the
  /// source and the target tokens before it. A target is a tokenized text, with its end token.
  /// Throws InputError unless each source has one target.
  virtual at::Tensor forward(const Batch& sources, const Batch& targets) = 0;

  /// The cross-entropy of `forward` against the targets' tokens, which it counts, in a fraction
  /// of the memory. Throws as `forward` does.
  virtual Loss loss(const Batch& sources, const Batch& targets) = 0;

  /// The tokens written for each source, up to and including the end token if it was reached. Runs
  /// without gradients or dropout, in the precision of the enclosing scope. Throws InputError
  /// for an option that is out of range or a setting of the model that Mezzo lacks, such as
  /// sampling, and NumericalError if a logit is not finite.
  std::vector<std::vector<int32_t>> generate(const Batch& sources,
                                             const GenerationOptions& options = {});

  /// The options that the model states.
  GenerationOptions generation_defaults() const;

  /// Replaces those that `options` sets, for `generate` and in what is saved. Throws InputError if
  /// one is out of range.
  void set_generation_defaults(const GenerationOptions& options);

  /// Ids run from 0 up to this.
  virtual int64_t vocab_size() const = 0;

 protected:
  /// The tokens count where the generation settings name none.
  Seq2Seq(const Config& config, int64_t start_token, const std::vector<int64_t>& end_tokens);

 private:
  /// Runs the encoder. It is called without gradients or dropout.
  virtual std::unique_ptr<StepDecoder> start_writing(const Batch& sources) = 0;

  /// May change what is about to be saved. `saved` has this module's children.
  virtual void amend_saved(Config& /*config*/, torch::nn::Module& /*saved*/) const {}

  struct MEZZO_PRIVATE Settings;
  std::shared_ptr<Settings> settings_;
};

}  // namespace MEZZO_PUBLIC mezzo
