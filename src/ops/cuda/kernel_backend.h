#pragma once

#include <utility>

#include "ops/accelerator.h"
#include "ops/cuda/torch_queue.h"

namespace mezzo::ops::cuda {

// The back end on Mezzo's kernels, cuBLAS and LibTorch's attention kernels.
class KernelBackend final : public Accelerator {
 public:
  explicit KernelBackend(Platform platform) : context_{std::move(platform)} {}

  const Context& context() const { return context_; }

  const std::vector<Gpu>& gpus() const override { return context_.platform.gpus; }
  int64_t peak_memory(at::Device device) const override {
    return context_.platform.peak_memory(device);
  }

  at::Tensor room_for_sums(int64_t cols, const at::Tensor& like) const override;
  Scaled quantize(const at::Tensor& x, Format format, const at::Tensor& column_sums) const override;
  Scaled quantize_rows(const at::Tensor& x, Format format) const override;
  void matmul(const Scaled& a, const Scaled& b, const at::Tensor& bias, const at::Tensor& out,
              bool accumulate) const override;
  Activated activate(const Nonlinearity& function, const Sums& of_z, const Sums& of_linear,
                     Format format, bool save) const override;
  Preactivations activate_backward(const Nonlinearity& function, const Sums& of_grad,
                                   const Preactivations& inputs, Format format,
                                   const at::Tensor& column_sums) const override;
  at::Tensor dropout(const at::Tensor& x, const DropoutMask& mask) const override;
  at::Tensor rotate(const at::Tensor& x, const at::Tensor& turns, float direction) const override;
  Normalized layer_norm(const NormInputs& inputs, Format format, bool save) const override;
  NormGradients layer_norm_backward(const NormBackwardInputs& inputs) const override;
  Attended attention(const AttentionOperands& operands, const AttentionLayout& layout,
                     Format format, bool save) const override;
  AttentionGradients attention_backward(const at::Tensor& grad, const AttentionSaved& saved,
                                        const AttentionLayout& layout, Format format,
                                        bool bias_gradient) const override;
  at::Tensor cross_entropy(const at::Tensor& logits, const at::Tensor& labels,
                           const Scaled& grad) const override;

  // The same norm, of `x` in place of the inputs' own.
  Normalized layer_norm(const Scaled& x, const at::Tensor& x_bias, const NormInputs& inputs,
                        Format format, bool save) const;

  std::vector<Scaled> round_weights(std::span<const at::Tensor> weights,
                                    Format format) const override;
  void linear_backward(BackwardPass& pass, Format format) const override;
  bool fuses_attention(const at::Tensor& x, const AttentionOperands& terms, int64_t width,
                       const AttentionLayout& layout, Format format) const override;
  at::Tensor attention_sublayer(const AttentionSublayer& sublayer, Format format) const override;
  at::Tensor feed_forward_sublayer(const FeedForwardSublayer& sublayer,
                                   Format format) const override;

  at::Tensor magnitudes(at::Device device,
                        std::span<const std::span<float>> tensors) const override;
  void adamw(at::Device device, std::span<const kernels::AdamWTensor> tensors, float grad_factor,
             const kernels::AdamWConstants& constants) const override;
  void adafactor(at::Device device, std::span<const kernels::AdafactorTensor> tensors,
                 const kernels::AdafactorConstants& constants) const override;

 private:
  Context context_;
};

}  // namespace mezzo::ops::cuda
