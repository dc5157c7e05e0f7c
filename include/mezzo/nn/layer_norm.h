#pragma once

#include <torch/nn/cloneable.h>
#include <torch/nn/pimpl.h>

#include <cstdint>

namespace mezzo {

/// Layer normalization over the last axis, in fp32.
class LayerNormImpl : public torch::nn::Cloneable<LayerNormImpl> {
 public:
  explicit LayerNormImpl(int64_t width, double eps = 1e-5);

  void reset() override;

  /// `[..., width]` of any floating type to the same shape in fp32.
  at::Tensor forward(const at::Tensor& input);

  /// `forward(dropout(input) + residual)` in one pass. Dropout applies in training mode only.
  at::Tensor add_and_norm(const at::Tensor& input, const at::Tensor& residual, double dropout = 0);

  at::Tensor weight;  ///< `[width]`.
  at::Tensor bias;    ///< `[width]`.

 private:
  int64_t width_;
  double eps_;
};
TORCH_MODULE(LayerNorm);

}  // namespace mezzo
