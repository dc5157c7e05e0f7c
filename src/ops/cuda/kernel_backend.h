#pragma once

#include <utility>

#include "ops/accelerator.h"
#include "ops/cuda/platform.h"

namespace mezzo::ops::cuda {

// The back end on Mezzo's kernels, cuBLAS and FlashAttention.
class KernelBackend final : public Accelerator {
 public:
  explicit KernelBackend(Platform platform) : platform_(std::move(platform)) {}

  const std::vector<Gpu>& gpus() const override { return platform_.gpus; }
  int64_t peak_memory(at::Device device) const override { return platform_.peak_memory(device); }

  Scaled quantize(const at::Tensor& x, Format format, const at::Tensor& column_sums) const override;
  void mark_lost_rows(const at::Tensor& x, const Scaled& rounded) const override;
  void matmul(const Scaled& a, const Scaled& b, const at::Tensor& bias, const at::Tensor& out,
              bool accumulate) const override;
  Activated activate(const Nonlinearity& function, const at::Tensor& z, const at::Tensor& linear,
                     Format format, bool save) const override;
  Preactivations activate_backward(const Nonlinearity& function, const at::Tensor& grad,
                                   const Preactivations& inputs, Format format,
                                   const at::Tensor& column_sums) const override;
  at::Tensor dropout(const at::Tensor& x, const DropoutMask& mask) const override;
  at::Tensor rotate(const at::Tensor& x, const at::Tensor& turns, float direction) const override;
  Normalized layer_norm(const NormInputs& inputs, Format format, bool save) const override;
  NormGradients layer_norm_backward(const NormBackwardInputs& inputs) const override;
  at::Tensor attention(const AttentionOperands& operands, const AttentionLayout& layout,
                       Format format) const override;
  AttentionGradients attention_backward(const Scaled& grad, const AttentionOperands& operands,
                                        const AttentionLayout& layout, Format format,
                                        bool bias_gradient) const override;
  at::Tensor cross_entropy(const at::Tensor& logits, const at::Tensor& labels,
                           const Scaled& grad) const override;

  at::Tensor magnitudes(at::Device device,
                        std::span<const std::span<float>> tensors) const override;
  void adamw(at::Device device, std::span<const kernels::AdamWTensor> tensors, float grad_factor,
             const kernels::AdamWConstants& constants) const override;

 private:
  Platform platform_;
};

}  // namespace mezzo::ops::cuda
