#pragma once

#include "ops/cuda/platform.h"
#include "ops/primitives.h"

namespace mezzo::ops::cuda {

// The primitives on Mezzo's kernels and cuBLAS, unchecked.
class KernelBackend : public Primitives {
 public:
  explicit KernelBackend(const Platform& platform) : platform_(platform) {}

  Scaled quantize(const at::Tensor& x, Format format, const at::Tensor& column_sums) const override;
  void matmul(const Scaled& a, const Scaled& b, const at::Tensor& bias, const at::Tensor& out,
              bool accumulate) const override;
  Activated activate(const Nonlinearity& function, const at::Tensor& z, const at::Tensor& linear,
                     Format format, bool save) const override;
  Preactivations activate_backward(const Nonlinearity& function, const at::Tensor& grad,
                                   const Preactivations& inputs, Format format,
                                   const at::Tensor& column_sums) const override;
  at::Tensor dropout(const at::Tensor& x, const DropoutMask& mask) const override;
  Normalized layer_norm(const NormInputs& inputs, Format format, bool save) const override;
  NormGradients layer_norm_backward(const NormBackwardInputs& inputs) const override;
  at::Tensor attention(const AttentionOperands& operands, const AttentionLayout& layout,
                       Format format) const override;
  AttentionGradients attention_backward(const Scaled& grad, const AttentionOperands& operands,
                                        const AttentionLayout& layout, Format format,
                                        bool bias_gradient) const override;
  at::Tensor cross_entropy(const at::Tensor& logits, const at::Tensor& labels,
                           const Scaled& grad) const override;

 private:
  const Platform& platform_;
};

// The same with LibTorch's FlashAttention, which is faster but takes its scale from the host and
// has no bias. It draws dropout masks of its own from the mask's seed.
class FlashBackend final : public KernelBackend {
 public:
  using KernelBackend::KernelBackend;

  static bool takes(const AttentionOperands& operands, const AttentionLayout& layout);

  at::Tensor attention(const AttentionOperands& operands, const AttentionLayout& layout,
                       Format format) const override;
  AttentionGradients attention_backward(const Scaled& grad, const AttentionOperands& operands,
                                        const AttentionLayout& layout, Format format,
                                        bool bias_gradient) const override;
};

}  // namespace mezzo::ops::cuda
