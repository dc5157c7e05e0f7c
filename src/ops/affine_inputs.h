#pragma once

#include <ATen/core/Tensor.h>

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "ops/autograd.h"
#include "ops/linear.h"
#include "ops/primitives.h"

// What the ops that are made of linear layers share.
namespace mezzo::ops {

// An op's inputs as it records them: x, then each layer's weight and bias.
class AffineInputs {
 public:
  static constexpr size_t kInput = 0;
  static constexpr size_t weight_index(size_t layer) { return 1 + 2 * layer; }
  static constexpr size_t bias_index(size_t layer) { return 2 + 2 * layer; }

  // `what` names x in errors; `first` is a layer that reads it.
  AffineInputs(std::string_view what, const at::Tensor& x, const Affine& first);

  // Checks and converts the next layer's tensors. Returns its output width.
  int64_t add(const Affine& layer, int64_t in);

  const std::vector<at::Tensor>& tensors() const { return tensors_; }
  const at::Tensor& x() const { return tensors_[kInput]; }
  size_t layers() const { return tensors_.size() / 2; }
  const at::Tensor& weight(size_t layer) const { return tensors_[weight_index(layer)]; }
  const at::Tensor& bias(size_t layer) const { return tensors_[bias_index(layer)]; }
  Scaled rounded_weight(size_t layer, Format format) const;

  // Only a weight's gradient reads the layer's input.
  bool trains_any(std::span<const size_t> layers) const;

 private:
  std::vector<at::Tensor> tensors_;
};

// Rounds a layer's input, [rows, in]. A row that this would wipe out becomes NaN instead.
Scaled round_input(const Primitives& backend, const at::Tensor& x, Format format);

// a b + bias
at::Tensor product(const Primitives& backend, const Scaled& a, const Scaled& b,
                   const at::Tensor& bias = {});

// The same, for a result that is to be rounded in the format.
Sums measured_product(const Primitives& backend, Format format, const Scaled& a, const Scaled& b,
                      const at::Tensor& bias = {});

// Room for a layer's bias gradient, to be summed while the output's is rounded. Undefined unless it
// is wanted.
at::Tensor room_for_bias_gradient(const Primitives& backend, const BackwardPass& pass, size_t layer,
                                  const Scaled& weight);

// Rounds the gradient of a layer's output, and adds its share to that of the bias.
Scaled round_output_gradient(const Primitives& backend, Format format, BackwardPass& pass,
                             size_t layer, const at::Tensor& grad, const Scaled& weight);

// Given the gradient of a layer's output, and its input.
void add_weight_gradient(const Primitives& backend, BackwardPass& pass, size_t layer,
                         const Scaled& grad, const Scaled& input);

// Adds one layer's share to the gradient of x.
void add_input_gradient(const Primitives& backend, BackwardPass& pass, const Scaled& grad,
                        const Scaled& weight);

}  // namespace mezzo::ops
