// On a CPU, LibTorch saves fp32 values for these two operations. They need a byte a value.

#include <ATen/ops/dropout.h>
#include <ATen/ops/native_dropout.h>
#include <ATen/ops/relu.h>

#include "core/buffer_pool.h"
#include "kernels/cpu/flags.h"
#include "ops/autograd.h"
#include "ops/stock/kernels.h"
#include "ops/stock/key.h"
#include "ops/stock/serving.h"

namespace mezzo::ops::stock {
namespace {

at::Tensor kept_part(const at::Tensor& x, const at::Tensor& flags, float gain);

at::Tensor joined_by_flags(const Recording& recording, const at::Tensor& out,
                           const at::Tensor& flags, float gain) {
  const auto backward = [gain](BackwardPass& pass) {
    pass.set(0, kept_part(pass.output_grads[0], pass.saved[0].data, gain));
  };
  return recording.finish({out}, {{flags}}, backward, backward)[0];
}

at::Tensor kept_part(const at::Tensor& x, const at::Tensor& flags, float gain) {
  const Recording recording({x});
  const at::Tensor out = pooled_empty(x.sizes(), at::kFloat);
  kernels::keep_flagged(x.const_data_ptr<float>(), flags.const_data_ptr<bool>(), gain, x.numel(),
                        out.mutable_data_ptr<float>());
  return joined_by_flags(recording, out, flags, gain);
}

bool is_dense_fp32(const at::Tensor& x) {
  return x.scalar_type() == at::kFloat && x.is_contiguous();
}

}  // namespace

at::Tensor dropout(const at::Tensor& x, double rate, bool train) {
  const c10::impl::ExcludeDispatchKeyGuard below(kKey);
  const bool drops = train && rate > 0 && rate < 1 && x.is_cpu();
  if (!drops || !is_served({x})) return at::dropout(x, rate, train);
  if (!is_dense_fp32(x)) return std::get<0>(at::native_dropout(x, rate, train));
  // The very mask that LibTorch would draw.
  return kept_part(x, pooled_empty(x.sizes(), at::kBool).bernoulli_(1 - rate),
                   static_cast<float>(1 / (1 - rate)));
}

at::Tensor relu(const at::Tensor& x) {
  const c10::impl::ExcludeDispatchKeyGuard below(kKey);
  if (!x.is_cpu() || !x.requires_grad() || !is_served({x}) || !is_dense_fp32(x)) return at::relu(x);
  const Recording recording({x});
  const at::Tensor out = pooled_empty(x.sizes(), at::kFloat);
  const at::Tensor flags = pooled_empty(x.sizes(), at::kBool);
  kernels::relu_with_flags(x.const_data_ptr<float>(), x.numel(), out.mutable_data_ptr<float>(),
                           flags.mutable_data_ptr<bool>());
  return joined_by_flags(recording, out, flags, 1);
}

}  // namespace mezzo::ops::stock
