#pragma once

#include <torch/nn/module.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "mezzo/core/batch.h"
#include "mezzo/core/communicator.h"
#include "mezzo/core/export.h"
#include "mezzo/core/loss.h"
#include "mezzo/io/tokenizer.h"
#include "mezzo/models/encoder.h"

namespace mezzo {
struct SentenceModel;
}  // namespace mezzo

namespace MEZZO_PUBLIC mezzo {

/// How a text's last states become one vector: the first token's, or the mean of all.
enum class Pooling : std::uint8_t { cls, mean };

/// How a query's and a passage's embeddings are scored.
enum class Similarity : std::uint8_t { dot, cosine };

/// What a text is embedded as. These are sentence-transformers' `encode_query`, `encode_document`
/// and `encode`; a plain text is a passage, but with the model's default prompt if it has one.
enum class TextKind : std::uint8_t { query, passage, plain };

/// What is left unset follows a sentence-transformers checkpoint. For any other it is Tevatron's:
/// `cls` pooling, no normalization, dot products, no prefixes, and lengths of 32 and 128.
struct RetrieverOptions {
  std::optional<Pooling> pooling;
  std::optional<bool> normalize;  ///< To length 1. A zero vector stays zero and gets no gradient.
  /// Divides the scores in the loss. If unset, 0.05 for cosines and otherwise 1.
  std::optional<double> temperature;
  std::optional<Similarity> similarity;  ///< If unset, and `normalize` is false, `dot`.
  std::optional<std::string> query_prefix;
  std::optional<std::string> passage_prefix;
  std::optional<int64_t> query_max_len;
  std::optional<int64_t> passage_max_len;
};

/// How a `RetrievalSet` turns texts into ids: Tevatron's arguments, with its names and defaults.
struct RetrievalSetOptions {
  int64_t train_group_size = 8;  ///< The most passages for a query: a positive, then negatives.
  int64_t query_max_len = 32;
  int64_t passage_max_len = 128;
  std::string query_prefix;  ///< Goes before each query, with no space added.
  std::string passage_prefix;
  bool do_lower_case = false;  ///< Lowers the texts, whatever the tokenizer does.
};

/// Queries and the passages that all of them are scored against. `RetrievalSet` makes these.
struct RetrievalBatch {
  Batch queries;
  Batch passages;
  at::Tensor positives;  ///< `[queries]`, int64: the passage that each query should pick.
  at::Tensor relevant;   ///< `[queries, passages]`, bool: true is no negative. May be undefined.
  int64_t query_prefix_length = 0;  ///< As `Tokenizer::prefix_length` gives it.
  int64_t passage_prefix_length = 0;
};

/// Gradient caching (Gao et al. 2021): how many sequences hold their activations at a time.
struct GradientCache {
  int64_t queries = 4;
  int64_t passages = 32;
};

/// A dense retriever: one encoder embeds queries and passages, and their similarity is the score.
class Retriever : public torch::nn::Module {
 public:
  /// Throws InputError for a temperature that is not positive, and for mean pooling on an encoder
  /// that gives no state for each token.
  explicit Retriever(std::shared_ptr<Encoder> encoder, const RetrieverOptions& options = {});

  /// Loads a Transformers or sentence-transformers folder or Hub id. Throws InputError as
  /// `Encoder::from_pretrained` does, and for a module or a setting that Mezzo lacks unless an
  /// option takes its place.
  static std::shared_ptr<Retriever> from_pretrained(const std::string& name_or_path,
                                                    const RetrieverOptions& options = {});

  /// Writes the encoder, and its modules and settings in sentence-transformers' form. Throws as
  /// `Encoder::save_pretrained` does.
  void save_pretrained(const std::filesystem::path& folder) const;

  /// Embeddings: `[sequences, width()]`, fp32. Each sequence starts with `prefix_length` tokens of
  /// a prompt, which some models leave out of their pooling.
  at::Tensor forward(const Batch& batch, int64_t prefix_length = 0);

  /// `forward` on these texts, with the model's prefix, length and letter case for their kind.
  at::Tensor embed(const Tokenizer& tokenizer, std::span<const std::string> texts,
                   TextKind kind = TextKind::plain);

  /// Vectors whose dot products are the similarities of these embeddings, for `search_passages`.
  at::Tensor for_search(const at::Tensor& embeddings) const;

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

  /// The size of an embedding.
  int64_t width() const;

  Pooling pooling() const;
  bool normalizes() const;
  Similarity similarity() const;
  double temperature() const { return temperature_; }
  const std::string& prefix(TextKind kind) const;

  /// For a `RetrievalSet` of texts in the form that this model takes.
  RetrievalSetOptions set_options() const;

 private:
  Retriever(std::shared_ptr<Encoder> encoder, SentenceModel model, const RetrieverOptions& options);

  // What follows the pooling.
  at::Tensor finish(at::Tensor pooled) const;

  std::shared_ptr<Encoder> encoder_;
  std::shared_ptr<const SentenceModel> model_;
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

}  // namespace MEZZO_PUBLIC mezzo
