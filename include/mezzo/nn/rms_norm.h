#pragma once

#include <torch/nn/cloneable.h>
#include <torch/nn/pimpl.h>

#include <cstdint>

#include "mezzo/core/export.h"
#include "mezzo/core/modules.h"
#include "mezzo/nn/layer_norm.h"

namespace MEZZO_PUBLIC mezzo {

/// Divides the last axis by its root mean square, in fp32, and multiplies it by a weight. Its calls
/// take, give and throw what those of `LayerNorm` do.
class RmsNormImpl : public torch::nn::Cloneable<RmsNormImpl>, public NormLayer {
 public:
  explicit RmsNormImpl(int64_t width, double eps = 1e-6);

  void reset() override;

  at::Tensor forward(const at::Tensor& input);
  at::Tensor add_and_norm(const at::Tensor& input, const at::Tensor& residual, double dropout = 0);
  SumAndNorm sum_and_norm(const at::Tensor& input, const at::Tensor& residual, double dropout = 0);

  at::Tensor weight;  ///< `[width]`.

 private:
  int64_t width_;
  double eps_;
};
TORCH_MODULE(RmsNorm);

}  // namespace MEZZO_PUBLIC mezzo
