#pragma once

#include <torch/nn/cloneable.h>
#include <torch/nn/pimpl.h>

#include <cstdint>

#include "mezzo/core/export.h"
#include "mezzo/core/modules.h"

namespace MEZZO_PUBLIC mezzo {

/// The residual stream, and its normalized form for the next sublayer.
struct SumAndNorm {
  at::Tensor sum;
  at::Tensor normalized;
};

struct LayerNormOptions {
  int64_t width = 0;
  double eps = 1e-5;
  bool bias = true;
  bool normalizes = true;  ///< If not, only the weight and the bias apply: a "NoNorm".
};

/// Layer normalization over the last axis, in fp32.
class LayerNormImpl : public torch::nn::Cloneable<LayerNormImpl>, public NormLayer {
 public:
  /// Throws InputError unless `width` is positive and `eps` is 0 or more.
  explicit LayerNormImpl(int64_t width, double eps = 1e-5);
  explicit LayerNormImpl(const LayerNormOptions& options);

  void reset() override;

  /// `[..., width]` of any floating type to the same shape in fp32, or from fp64 to fp64. Throws
  /// InputError for another width, or another device than the weights'.
  at::Tensor forward(const at::Tensor& input);

  /// `forward(dropout(input) + residual)` in one pass. `residual` has the shape of `input`, or is
  /// undefined. `dropout` is at least 0 and below 1, and applies in training mode only.
  at::Tensor add_and_norm(const at::Tensor& input, const at::Tensor& residual, double dropout = 0);

  /// The same, with `dropout(input) + residual` as well, for a model that normalizes before each
  /// sublayer.
  SumAndNorm sum_and_norm(const at::Tensor& input, const at::Tensor& residual, double dropout = 0);

  const LayerNormOptions& options() const { return options_; }

  at::Tensor weight;  ///< `[width]`.
  at::Tensor bias;    ///< `[width]`, or undefined.

 private:
  LayerNormOptions options_;
};
TORCH_MODULE(LayerNorm);

}  // namespace MEZZO_PUBLIC mezzo
