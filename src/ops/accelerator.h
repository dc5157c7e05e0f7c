#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/optimizer_tensors.h"
#include "mezzo/core/device.h"
#include "ops/primitives.h"

namespace mezzo::ops {

class AffineInputs;
class BackwardPass;

// The checked inputs of the ops in sublayers.h. A norm's x is not read.
struct AttentionSublayer {
  static constexpr size_t kMix = 3;  // After the layers of q, k and v.

  const AffineInputs& inputs;
  AttentionLayout layout;
  at::Tensor bias;
  at::Tensor keep;
  std::optional<NormInputs> norm;
};

struct FeedForwardSublayer {
  // The layers in the order that they are recorded.
  static constexpr size_t kUp = 0;
  static constexpr size_t kDown = 1;
  static constexpr size_t kLinear = 2;

  const AffineInputs& inputs;
  Nonlinearity function;
  bool stacked;
  std::optional<NormInputs> norm;
};

// The back end for GPUs: the primitives, whole sublayers, and the passes over all weights. It waits
// for a device only around a kernel's first launch.
class Accelerator : public Primitives {
 public:
  // Empty on a machine without any.
  virtual const std::vector<Gpu>& gpus() const = 0;

  // The most that LibTorch's tensors have taken there at once, in bytes.
  virtual int64_t peak_memory(at::Device device) const = 0;

  // Rounds matrices to a 16-bit format, all at once. They lie end to end, 16 bytes aligned.
  virtual std::vector<Scaled> round_weights(std::span<const at::Tensor> weights,
                                            Format format) const = 0;

  // That of ops::linear in a 16-bit format, in fewer launches than the primitives take.
  virtual void linear_backward(BackwardPass& pass, Format format) const = 0;

  // Whether it has a sublayer for this attention. `terms` lacks q, k and v, which have `width`.
  virtual bool fuses_attention(const at::Tensor& x, const AttentionOperands& terms, int64_t width,
                               const AttentionLayout& layout, Format format) const = 0;
  // These two record their gradients.
  virtual at::Tensor attention_sublayer(const AttentionSublayer& sublayer, Format format) const = 0;
  virtual at::Tensor feed_forward_sublayer(const FeedForwardSublayer& sublayer,
                                           Format format) const = 0;

  // [tensors, 2], fp64: the fields of each one's Magnitude.
  virtual at::Tensor magnitudes(at::Device device,
                                std::span<const std::span<float>> tensors) const = 0;
  virtual void adamw(at::Device device, std::span<const kernels::AdamWTensor> tensors,
                     float grad_factor, const kernels::AdamWConstants& constants) const = 0;
  virtual void adafactor(at::Device device, std::span<const kernels::AdafactorTensor> tensors,
                         const kernels::AdafactorConstants& constants) const = 0;
};

// Null in a build without CUDA.
const Accelerator* accelerator();

// The same if it takes `tensor`: that is on one of its GPUs, is not fp64, and the reference is not
// forced. Otherwise null.
const Accelerator* accelerator_for(const at::Tensor& tensor);

// Replaces the process's accelerator while it is alive.
class UseAccelerator {
 public:
  explicit UseAccelerator(const Accelerator& replacement);
  UseAccelerator(const UseAccelerator&) = delete;
  UseAccelerator& operator=(const UseAccelerator&) = delete;
  ~UseAccelerator();

 private:
  const Accelerator* outer_;
};

}  // namespace mezzo::ops
