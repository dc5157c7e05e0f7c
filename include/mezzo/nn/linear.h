#pragma once

#include <torch/nn/cloneable.h>
#include <torch/nn/options/linear.h>
#include <torch/nn/pimpl.h>

#include <cstdint>
#include <memory>
#include <ostream>
#include <vector>

#include "mezzo/core/export.h"

namespace mezzo {
class LinearAdapter;
}  // namespace mezzo

namespace MEZZO_PUBLIC mezzo {

/// `x weight^T + bias`, as `Linear` computes it, for a weight that is tied or derived. `weight` is
/// `[out, in]`, and `bias` is `[out]` or undefined. Throws InputError unless the sizes fit.
at::Tensor linear(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias = {});

struct LoraOptions;

/// A drop-in replacement for `torch::nn::Linear`, with range scaling and the tuned kernels.
class LinearImpl : public torch::nn::Cloneable<LinearImpl> {
 public:
  LinearImpl(int64_t in_features, int64_t out_features);
  explicit LinearImpl(const torch::nn::LinearOptions& linear_options);

  void reset() override;
  void reset_parameters();
  void pretty_print(std::ostream& stream) const override;

  /// `[..., in_features]` of any floating type to `[..., out_features]` in fp32, or from fp64 to
  /// fp64. Throws InputError for another width, or another device than the weights'.
  at::Tensor forward(const at::Tensor& input);

  /// `forward(input).chunk(parts, -1)`, with each part contiguous: for a layer that holds queries,
  /// keys and values in one weight. Also throws InputError unless `parts` divides `out_features`.
  std::vector<at::Tensor> forward_parts(const at::Tensor& input, int64_t parts);

  torch::nn::LinearOptions options;
  at::Tensor weight;  ///< `[out_features, in_features]`.
  at::Tensor bias;    ///< `[out_features]`, or undefined.

 private:
  friend class LinearAdapter;

  std::shared_ptr<LoraOptions> lora_;  // Shared by all adapted layers of a model.
  std::shared_ptr<LinearImpl> lora_a_;
  std::shared_ptr<LinearImpl> lora_b_;
  std::shared_ptr<void> lasting_copy_;
};
TORCH_MODULE(Linear);

/// Each layer's output for one input, which is rounded and kept for backward only once. Throws as
/// `forward` does, and for an empty list.
std::vector<at::Tensor> forward_together(const at::Tensor& input,
                                         const std::vector<Linear>& layers);

}  // namespace MEZZO_PUBLIC mezzo
