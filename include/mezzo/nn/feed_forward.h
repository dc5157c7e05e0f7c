#pragma once

#include <torch/nn/cloneable.h>
#include <torch/nn/pimpl.h>

#include <cstdint>

#include "mezzo/core/activation.h"
#include "mezzo/core/export.h"
#include "mezzo/nn/linear.h"

namespace MEZZO_PUBLIC mezzo {

/// `f(z)`, with LibTorch's own operations.
at::Tensor activate(const at::Tensor& z, Activation f);

/// `down(dropout(f(up(x)) * linear(x)))`, fused, so that the wide values are saved only in 16 bits.
/// Only a gated network has `linear`, which has the sizes of `up` and no bias. Use this function
/// where a checkpoint fixes the layers' names; it applies `dropout` in any mode. Throws InputError
/// unless the sizes fit.
at::Tensor feed_forward(const at::Tensor& x, const Linear& up, Activation f, const Linear& down,
                        double dropout = 0, const Linear& linear = nullptr);

/// The gated form, for a checkpoint that holds `up` and `linear` as one layer without a bias: the
/// first half of its outputs goes through `f`, and the second half multiplies them.
at::Tensor stacked_feed_forward(const at::Tensor& x, const Linear& up_and_linear, Activation f,
                                const Linear& down, double dropout = 0);

struct FeedForwardOptions {
  int64_t width = 0;
  int64_t inner = 0;
  Activation activation = Activation::gelu;
  bool gated = false;  ///< GEGLU with `gelu`, and SwiGLU with `silu`.
  bool bias = true;    ///< Of `up` and `down`.
  double dropout = 0;  ///< After the activation, in training mode.
};

/// `feed_forward` with layers of its own.
class FeedForwardImpl : public torch::nn::Cloneable<FeedForwardImpl> {
 public:
  /// Throws InputError unless the sizes are positive.
  explicit FeedForwardImpl(const FeedForwardOptions& options);

  void reset() override;

  /// `[..., width]` of any floating type to the same shape in fp32, or from fp64 to fp64.
  at::Tensor forward(const at::Tensor& input) const;

  Linear up{nullptr};
  Linear linear{nullptr};  ///< Null unless it is gated.
  Linear down{nullptr};

 private:
  FeedForwardOptions options_;
};
TORCH_MODULE(FeedForward);

}  // namespace MEZZO_PUBLIC mezzo
