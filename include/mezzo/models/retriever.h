#pragma once

#include <torch/nn/module.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "mezzo/core/batch.h"
#include "mezzo/core/communicator.h"
#include "mezzo/core/loss.h"
#include "mezzo/models/encoder.h"

namespace mezzo {

/// How a text's last states become one vector: the first token's, or the mean of all.
enum class Pooling : std::uint8_t { cls, mean };

/// What is left unset follows a sentence-transformers checkpoint, and is otherwise `cls` pooling
/// without normalization.
struct RetrieverOptions {
  std::optional<Pooling> pooling;
  std::optional<bool> normalize;  ///< To length 1. A zero vector stays zero and gets no gradient.
  double temperature = 1;         ///< Divides the scores in the loss.
};

/// Queries and the passages that all of them are scored against. `RetrievalSet` makes these.
struct RetrievalBatch {
  Batch queries;
  Batch passages;
  at::Tensor positives;  ///< `[queries]`, int64: the passage that each query should pick.
  at::Tensor relevant;   ///< `[queries, passages]`, bool: true is no negative. May be undefined.
};

/// Gradient caching (Gao et al. 2021): how many sequences hold their activations at a time.
struct GradientCache {
  int64_t queries = 4;
  int64_t passages = 32;
};

/// A dense retriever: one encoder embeds queries and passages, and their dot product is the score.
class Retriever : public torch::nn::Module {
 public:
  /// Throws InputError for a temperature that is not positive, and for mean pooling on a Funnel
  /// without a decoder.
  explicit Retriever(std::shared_ptr<Encoder> encoder, const RetrieverOptions& options = {});

  /// Loads the encoder of a Transformers or sentence-transformers folder or Hub id. Throws
  /// InputError as `Encoder::from_pretrained` does, and if `pooling` is unset while the checkpoint
  /// pools in a way that Mezzo lacks.
  static std::shared_ptr<Retriever> from_pretrained(const std::string& name_or_path,
                                                    RetrieverOptions options = {});

  /// Writes the encoder, and the pooling and normalization in sentence-transformers' form. Throws
  /// as `Encoder::save_pretrained` does.
  void save_pretrained(const std::filesystem::path& folder) const;

  /// Embeddings: `[sequences, width]`, fp32.
  at::Tensor forward(const Batch& batch);

  /// The cross-entropy of each query's positive against its negatives. The count is the number of
  /// queries, and scores are fp32 in any scope. Throws InputError if `positives` or `relevant` does
  /// not fit the batch, or for a chunk size below 1.
  ///
  /// With `cache`, the encoder runs in chunks and keeps no activations; the backward pass runs each
  /// chunk again, with the same precision and dropout. The gradient is that of the whole batch. It
  /// is added to the parameters' `grad()`, so `torch::autograd::grad` is refused.
  ///
  /// With `communicator`, every process passes the same whole batch and encodes a share of it, so
  /// each query meets all the negatives. `MixedPrecision` then gets the gradient of one process on
  /// that batch. Without gradients, each encodes it all and needs no other.
  Loss loss(const RetrievalBatch& batch, const std::optional<GradientCache>& cache = {},
            const std::shared_ptr<Communicator>& communicator = nullptr);

  Encoder& encoder() const { return *encoder_; }

 private:
  std::shared_ptr<Encoder> encoder_;
  Pooling pooling_;
  bool normalize_;
  double temperature_;
};

/// What a search found for one query, best first.
struct Hits {
  std::vector<int64_t> rows;  ///< Of `passages`.
  std::vector<float> scores;  ///< The dot product with each.
};

/// For each row of `queries`, `[queries, width]`, the `k` rows of `passages`, `[passages, width]`,
/// with the largest dot products, or all if there are fewer. The search is exact, and of equal
/// scores the earlier row wins. Throws InputError unless both are fp32 and `k` is positive, and
/// NumericalError if a score is not finite.
std::vector<Hits> search_passages(const at::Tensor& queries, const at::Tensor& passages, int64_t k);

}  // namespace mezzo
