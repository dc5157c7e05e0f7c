#pragma once

#include <torch/nn/module.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "mezzo/core/batch.h"
#include "mezzo/core/export.h"
#include "mezzo/core/loss.h"
#include "mezzo/io/tokenizer.h"
#include "mezzo/models/encoder.h"

namespace MEZZO_PUBLIC mezzo {

/// Masks `ids` in place, as Transformers' collator does. Each id that is not a special token is
/// chosen with `probability`; of those, 80% become the mask token, 10% a random id, and 10% stay.
/// Returns the labels: the former id where one was chosen, and -100 elsewhere. Throws InputError if
/// the tokenizer has no mask token, or unless `probability` is from 0 to 1.
std::vector<int64_t> mask_tokens(std::span<int32_t> ids, const Tokenizer& tokenizer,
                                 double probability, std::mt19937_64& random);

struct MaskedLanguageModelOptions {
  /// Makes a checkpoint without a trained head an error, as inference should.
  bool require_head = false;
};

/// An encoder under a head that predicts tokens: Transformers' `...ForMaskedLM`. A family that has
/// no mask token is an InputError.
class MaskedLanguageModel : public torch::nn::Module {
 public:
  /// Puts a fresh head on `encoder`, which must not be null. Its output layer is the word
  /// embeddings, unless the encoder's config turns `tie_word_embeddings` off.
  explicit MaskedLanguageModel(const std::shared_ptr<Encoder>& encoder);

  /// Loads a Transformers folder or Hub id into fp32 weights, without a pooler. A stored output
  /// layer that differs from the embeddings stays apart from them. Whatever is absent of the head
  /// starts fresh and is logged. Any other mismatch is an InputError, and so is an encoder that
  /// gives no state for each token.
  static std::shared_ptr<MaskedLanguageModel> from_pretrained(
      const std::string& name_or_path, const MaskedLanguageModelOptions& options = {});

  /// Draws all weights afresh, for a config file or the `config.json` of a folder or Hub id. Throws
  /// InputError, naming the setting, for one that Mezzo does not build.
  static std::shared_ptr<MaskedLanguageModel> from_config(const std::string& name_or_path);

  /// Writes `config.json` and `model.safetensors`, creating the folder if needed. Throws as
  /// `Encoder::save_pretrained` does.
  void save_pretrained(const std::filesystem::path& folder) const;

  /// Logits: `[tokens, vocabulary]`, fp32.
  at::Tensor forward(const Batch& batch);

  /// The head alone, for chosen rows of the encoder's output: `[rows, width]` to
  /// `[rows, vocabulary]`, fp32. With `Encoder::states_at`, it spares the logits of all the others.
  /// Throws InputError for another width.
  at::Tensor logits(const at::Tensor& states);

  /// Cross-entropy against `batch.labels`: `[tokens]`, int64, where -100 is ignored. The head runs
  /// only on the tokens that have a label; if none has, the sum and the count are 0. Throws
  /// InputError for another shape, or a label outside the vocabulary.
  Loss loss(const Batch& batch);

  Encoder& encoder() const { return *encoder_; }

 private:
  struct MEZZO_PRIVATE Head;

  MaskedLanguageModel(std::shared_ptr<Encoder> encoder, bool tied);

  std::shared_ptr<Encoder> encoder_;
  std::shared_ptr<Head> head_;
};

}  // namespace MEZZO_PUBLIC mezzo
