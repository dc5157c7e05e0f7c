#pragma once

#include <torch/nn/cloneable.h>
#include <torch/nn/pimpl.h>

#include <cstdint>
#include <string>

#include "mezzo/core/export.h"
#include "mezzo/core/modules.h"

namespace MEZZO_PUBLIC mezzo {

struct EmbeddingOptions {
  int64_t entries = 0;
  int64_t width = 0;
  int64_t padding_id = -1;   ///< This row starts as zeros and gets no gradient; -1 for none.
  std::string name = "ids";  ///< Of the input, in errors.
  double deviation = 1;      ///< Of the normal distribution that the rows are drawn from.
};

/// A table of vectors, which is read in fp32 in every precision.
class EmbeddingImpl : public torch::nn::Cloneable<EmbeddingImpl>, public TableLayer {
 public:
  EmbeddingImpl(int64_t entries, int64_t width);

  /// Throws InputError unless the sizes are positive, `padding_id` is a row or -1, and `deviation`
  /// is 0 or more.
  explicit EmbeddingImpl(EmbeddingOptions options);

  void reset() override;

  /// `[tokens]`, int64 or int32, to `[tokens, width]`. Leave the ids on the CPU, where they are
  /// checked without waiting for a GPU. Throws InputError for another shape, or an id with no row.
  at::Tensor forward(const at::Tensor& ids) const;

  at::Tensor weight;  ///< `[entries, width]`.

 private:
  EmbeddingOptions options_;
};
TORCH_MODULE(Embedding);

}  // namespace MEZZO_PUBLIC mezzo
