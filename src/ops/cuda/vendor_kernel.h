#pragma once

#include <array>

#include "ops/attention_operands.h"
#include "ops/cuda/torch_queue.h"

// One of LibTorch's attention kernels, on packed 16-bit operands. It reads none of their scales.
namespace mezzo::ops::cuda {

struct VendorCall {
  TorchQueue& queue;
  const AttentionOperands& operands;
  const AttentionLayout& layout;
};

// The output, like q, then the log-sum-exp and two tensors that repeat the dropout.
using VendorResults = std::array<at::Tensor, 4>;

// Where to add the bias's gradient, and the scale of the scores' gradient. Any may be left out.
struct BiasGradient {
  at::Tensor total;
  at::Tensor scale;
  const bool* unless = nullptr;
};

struct VendorKernel {
  const char* name;
  bool (*takes)(const Gpu& card, const AttentionOperands& terms, int64_t width,
                const AttentionLayout& layout);
  VendorResults (*forward)(const VendorCall& call);
  // The gradients of q, k and v.
  std::array<at::Tensor, 3> (*backward)(const VendorCall& call, const VendorResults& results,
                                        const at::Tensor& grad, const BiasGradient& bias);
};

const VendorKernel& flash_attention();
const VendorKernel& efficient_attention();

}  // namespace mezzo::ops::cuda
