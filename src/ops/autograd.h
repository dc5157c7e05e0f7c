#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/function.h>

#include <functional>
#include <vector>

#include "core/scaled.h"
#include "ops/stock/key.h"

// Joins an op, which computes with primitives, to LibTorch's autograd.
namespace mezzo::ops {

// What one op's backward pass reads and fills in. Inputs go by their index in Recording's list.
class BackwardPass {
 public:
  std::vector<Scaled> saved;
  std::vector<at::Tensor> output_grads;  // Contiguous.
  // Set if a LayerWatch asked for gradients. `weight` is the input that stands for the layer.
  std::function<void(size_t weight, bool in_product, const Scaled& output_grad)> watch;

  std::vector<torch::autograd::Edge> edges;  // For each input; only if the pass is recorded.

  BackwardPass(std::vector<bool> wanted, std::vector<at::Tensor> accumulators);

  bool wants(size_t input) const { return wanted_[input]; }

  // Does nothing if the input wants no gradient.
  void set(size_t input, at::Tensor grad);

  // The same, adding to what the input has so far.
  void add(size_t input, const at::Tensor& grad);

  // Where to put an input's gradient. If it is a parameter that already has a gradient, or was
  // asked for before, this is that very tensor and must be added to; otherwise it is uninitialised.
  struct Buffer {
    at::Tensor tensor;
    bool accumulate = false;
  };
  Buffer buffer(size_t input, at::IntArrayRef sizes);

  // That tensor if it must be added to, and otherwise undefined.
  at::Tensor gradient_so_far(size_t input);

  // `values`, as a tensor whose gradient goes where that of the input does.
  at::Tensor rejoin(size_t input, const at::Tensor& values) const;

  std::vector<at::Tensor>& input_grads() { return input_grads_; }

 private:
  std::vector<bool> wanted_;
  std::vector<at::Tensor> accumulators_;
  std::vector<at::Tensor> input_grads_;
};

// One call of an op. Until `finish`, nothing is recorded or autocast.
class Recording {
 public:
  // Inputs may be undefined.
  explicit Recording(std::vector<at::Tensor> inputs);

  // Whether a backward pass may follow.
  bool active() const { return active_; }

  // Returns the outputs, joined to the inputs by `backward`. It must capture no tensors: those in
  // `saved` are freed as soon as it has run, and checked for changes before. An op with second
  // derivatives also gives `recorded_backward`, which runs in its place under create_graph.
  std::vector<at::Tensor> finish(std::vector<at::Tensor> outputs, std::vector<Scaled> saved,
                                 std::function<void(BackwardPass&)> backward,
                                 std::function<void(BackwardPass&)> recorded_backward = {}) const;

 private:
  std::vector<at::Tensor> inputs_;
  bool active_;
  c10::AutoGradMode no_grad_{false};
  stock::Unserved unserved_;
};

}  // namespace mezzo::ops
