#pragma once

#include <array>

#include "ops/attention_operands.h"
#include "ops/cuda/torch_queue.h"

// Attention on LibTorch's kernels, which are faster than Mezzo's. They draw dropout masks of their
// own from the mask's seed. kernels/cuda/vendor_operands.h says how range scaling fits them.
namespace mezzo::ops::cuda {

// `width` is that of q. Of `terms`, it reads all but q, k and v.
bool vendor_takes(const Gpu& card, const AttentionOperands& terms, int64_t width,
                  const AttentionLayout& layout, Format format);

// Whether the sequences are short enough for operands that come from a norm to need no `unfit`.
bool fits_normalized_rows(const AttentionLayout& layout, Format format);

// q, k and v may have any dtype and scale, and get `biases` added, which may be undefined. The
// first of what is kept is the output, in the format. `unfit` is as in ScoreLimits, and may
// be null. Where it comes true, the results of both passes mean nothing.
AttentionSaved vendor_attention(TorchQueue& queue, const AttentionOperands& operands,
                                const std::array<at::Tensor, 3>& biases,
                                const AttentionLayout& layout, Format format, bool* unfit);

struct VendorGradients {
  std::array<Scaled, 3> qkv;  // In the format.
  at::Tensor bias;            // Only if asked for.
  Scaled of_output;           // As it was rounded.
};

VendorGradients vendor_attention_backward(TorchQueue& queue, const Scaled& grad,
                                          const AttentionSaved& saved,
                                          const AttentionLayout& layout, Format format,
                                          bool bias_gradient, const bool* unfit);

}  // namespace mezzo::ops::cuda
