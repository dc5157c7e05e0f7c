#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ops/affine_inputs.h"
#include "ops/cuda/kernel_backend.h"
#include "ops/cuda/views.h"

// What the two sublayers share. Each has layers that read x and give 16-bit results, a step
// between, and a last layer that may end in a norm. No product has a pass or a launch of its own
// for its bias, and the kernel that writes an operand also writes the factors of the products that
// read it.
namespace mezzo::ops::cuda {

// A rounded gradient of a layer's output, with the factors of the two products that it enters.
struct PairedGradient {
  // `input` and `weight` are the layer's.
  PairedGradient(const TorchQueue& queue, Scaled room, const Scaled& input, const Scaled& weight);

  const float* for_weight() const { return to.alphas; }
  const float* for_input() const { return to.alphas != nullptr ? to.alphas + 1 : nullptr; }

  Scaled values;
  at::Tensor alphas;
  gpu::Target to;
};

// One layer's backward pass, up to the gradient of its input. The caller first launches `rounding`,
// which reads `wide`, the gradient of the layer's output, and adds to that of the bias.
struct LayerBackward {
  LayerBackward(const TorchQueue& queue, BackwardPass& pass, size_t layer, const at::Tensor& wide,
                const Scaled& input, const Scaled& weight, Format format);

  void add_to_weight_gradient(TorchQueue& queue, BackwardPass& pass) const;

  size_t weight_index;
  const Scaled& layer_input;
  PairedGradient grad;
  gpu::Conversion rounding;
};

// Rounded x, the rounded weights of layers that read it, and x W^T for each, without its bias.
// These are one product. The first result has a bound, which includes `bias`.
struct Projected {
  Scaled x;
  std::vector<Scaled> weights;
  std::vector<Scaled> results;
};

Projected project_together(const KernelBackend& backend, const AffineInputs& inputs,
                           std::span<const size_t> layers, const at::Tensor& bias, Format format);

// grad W, in the format and with a bound.
Scaled narrow_input_gradient(TorchQueue& queue, const Scaled& grad, const Scaled& weight,
                             Format format);

// Where a kernel is to add an input's gradient, a vector. Null unless it is wanted.
float* vector_gradient(const TorchQueue& queue, BackwardPass& pass, size_t input, int64_t size);

// Puts a b into a gradient. `alpha` is the product of their scales, or null if they have none.
void add_product(TorchQueue& queue, const Scaled& a, const Scaled& b, const float* alpha,
                 const BackwardPass::Buffer& out);

// Adds grad W to the gradient of x.
void add_to_input_gradient(TorchQueue& queue, BackwardPass& pass, const Scaled& grad,
                           const Scaled& weight, const float* alpha);

// The last layer, and the norm that may follow it. The norm's weight and bias are recorded right
// after those of the layers.
class SublayerEnd {
 public:
  static constexpr size_t kSaved = 5;  // What `forward` appends.

  SublayerEnd(const AffineInputs& inputs, size_t layer, const std::optional<NormInputs>& norm);

  static std::vector<at::Tensor> recorded(const AffineInputs& inputs,
                                          const std::optional<NormInputs>& norm);

  // Of the result, only the output and the operand are set.
  Normalized forward(const KernelBackend& backend, const AffineInputs& inputs,
                     const std::optional<NormInputs>& norm, const Scaled& hidden, Format format,
                     bool save, std::vector<Scaled>& saved) const;

  // Adds to the gradients of its own weights, and starts that of x with the residual's. Returns the
  // rounded gradient of the layer's output. Its weight is `saved[1]`.
  Scaled backward(TorchQueue& queue, BackwardPass& pass, std::span<const Scaled> saved,
                  Format format) const;

 private:
  size_t layer_;
  size_t norm_weight_;
  std::optional<NormKind> norm_kind_;
  DropoutMask dropout_;
};

}  // namespace mezzo::ops::cuda
