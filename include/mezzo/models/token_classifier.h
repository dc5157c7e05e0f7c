#pragma once

#include <torch/nn/module.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "mezzo/core/batch.h"
#include "mezzo/core/export.h"
#include "mezzo/core/loss.h"
#include "mezzo/io/tokenizer.h"
#include "mezzo/models/classifier_options.h"
#include "mezzo/models/encoder.h"
#include "mezzo/nn/linear.h"

namespace mezzo {
class ClassLayers;
}  // namespace mezzo

namespace MEZZO_PUBLIC mezzo {

/// A sentence, or as much of it as a model reads at once.
struct WordWindow {
  struct Word {
    int64_t position = 0;  ///< Of its first piece in `text`.
    int64_t pieces = 1;
    int64_t label = -100;  ///< Its class; -100 is ignored.
  };

  Encoding text;            ///< It is `truncated` if one of `words` is longer than a whole window.
  std::vector<Word> words;  ///< Those that this window tags. Any others in `text` are context.
};

/// Tokenizes a sentence into windows of at most `max_length` ids, which overlap and end between
/// words. In order, their `words` are those of the sentence, each once. A word with no pieces is
/// read as the unknown token. `labels` has a class for each word, or is empty. Throws InputError if
/// it has another length, or if `max_length` has no room for a word.
std::vector<WordWindow> split_into_windows(const Tokenizer& tokenizer,
                                           std::span<const std::string> words, int64_t max_length,
                                           std::span<const int64_t> labels = {});

/// `[words, ...]`: the row of each word's first piece in `x`, which is `[tokens, ...]` for these
/// windows end to end. Throws InputError if it has another number of rows.
at::Tensor first_pieces(const at::Tensor& x, std::span<const WordWindow> windows);

/// An encoder under a head that classifies each token: Transformers' `...ForTokenClassification`.
class TokenClassifier : public torch::nn::Module {
 public:
  /// Puts a fresh head on `encoder`, which must not be null. The problem type must be
  /// `single_label`.
  explicit TokenClassifier(std::shared_ptr<Encoder> encoder, const ClassifierOptions& options = {});

  /// Loads a Transformers folder or Hub id into fp32 weights, without a pooler. A head that is
  /// absent, or for another number of classes, starts fresh and is logged. Any other mismatch is an
  /// InputError, and so is an encoder that gives no state for each token.
  static std::shared_ptr<TokenClassifier> from_pretrained(const std::string& name_or_path,
                                                          const ClassifierOptions& options = {});

  /// Writes `config.json` and `model.safetensors`, creating the folder if needed. Throws as
  /// `Encoder::save_pretrained` does.
  void save_pretrained(const std::filesystem::path& folder) const;

  /// A batch with each word's label on its first piece. With `label_all_tokens` its other pieces
  /// have it too, as `I-X` for `B-X` if that is a class. Throws InputError for a word outside its
  /// window.
  Batch pack(std::span<const WordWindow> windows, bool label_all_tokens = false) const;

  /// Logits: `[tokens, classes]`, fp32.
  at::Tensor forward(const Batch& batch);

  /// Cross-entropy against `batch.labels`: `[tokens]`, int64, where -100 is ignored. Throws
  /// InputError for another shape, or a label that is no class.
  Loss loss(const Batch& batch);

  /// The name of each class, in the order of the logits.
  const std::vector<std::string>& labels() const { return labels_; }

  Encoder& encoder() const { return *encoder_; }

 private:
  std::shared_ptr<Encoder> encoder_;
  std::vector<std::string> labels_;
  std::shared_ptr<ClassLayers> head_;
};

}  // namespace MEZZO_PUBLIC mezzo
