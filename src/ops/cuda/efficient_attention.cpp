// The memory-efficient kernel runs on any card and takes a bias. Given packed sequences, though,
// its backward pass refuses the bias, and may draw another dropout mask than its forward pass did.
// So sequences are padded to one length for each call, and the bias hides the padding.

#include <ATen/ceil_div.h>
#include <ATen/ops/_efficient_attention_backward.h>
#include <ATen/ops/_efficient_attention_forward.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "kernels/cuda/vendor_operands.h"
#include "mezzo/core/device.h"
#include "ops/cuda/attention_arguments.h"
#include "ops/cuda/vendor_kernel.h"

namespace mezzo::ops::cuda {
namespace {

int64_t padded_tokens(const Packing& packing) {
  return packing.sequences() * packing.max_length();
}

bool is_ragged(const Packing& packing) {
  return padded_tokens(packing) != packing.tokens();
}

// Mezzo's kernel is left what would be mostly padding, and a bias or its gradient of over 512 MiB.
bool efficient_takes(const Gpu& /*card*/, const AttentionOperands& terms, int64_t /*width*/,
                     const AttentionLayout& layout) {
  constexpr int64_t kMostPadding = 4;
  constexpr int64_t kMostScores = int64_t{1} << 28U;
  // Its forward pass numbers the random draws in 32 bits, and its backward pass in 64.
  constexpr int64_t kMostDropped = int64_t{1} << 31U;
  const auto& [queries, keys, heads, scale, dropout, band, relative] = layout;
  const bool is_causal = band.after == 0 && band.before >= keys.max_length() &&
                         std::ranges::equal(queries.offsets(), keys.offsets());
  const int64_t scores = padded_tokens(queries) * heads * keys.max_length();
  const bool has_terms = terms.bias.data.defined() || terms.keep.defined();
  return (!band.is_bounded() || is_causal) &&
         padded_tokens(queries) + padded_tokens(keys) <=
             kMostPadding * (queries.tokens() + keys.tokens()) &&
         (!has_terms || scores <= kMostScores) && (!dropout.active() || scores <= kMostDropped);
}

// Between [tokens, width] and [sequences, longest, heads, head_dim], with zeros as the padding.
class Padding {
 public:
  Padding(const Packing& packing, int64_t heads, at::Device device)
      : sizes_{packing.sequences(), packing.max_length(), heads, -1} {
    if (!is_ragged(packing)) return;
    std::vector<int64_t> rows;
    rows.reserve(packing.tokens());
    for (int64_t i = 0; i < packing.sequences(); ++i) {
      for (int64_t j = 0; j < packing.length(i); ++j) rows.push_back(i * packing.max_length() + j);
    }
    rows_ = to_device(at::tensor(rows, at::kLong), device);
  }

  at::Tensor add(const at::Tensor& x) const {
    if (!rows_.defined()) return x.view(sizes_);
    return x.new_zeros({sizes_[0] * sizes_[1], x.size(1)}).index_copy_(0, rows_, x).view(sizes_);
  }

  at::Tensor remove(const at::Tensor& x) const {
    const at::Tensor all = x.flatten(2).flatten(0, 1);
    return rows_.defined() ? all.index_select(0, rows_) : all;
  }

 private:
  std::array<int64_t, 4> sizes_;
  at::Tensor rows_;  // Where each token lies. Undefined if there is no padding.
};

// What both passes hand to the kernel. None of it is kept in between.
struct PaddedCall {
  explicit PaddedCall(const VendorCall& call)
      : args(attention_arguments(call.queue, call.operands, call.layout, {})),
        sizes{call.layout.queries.sequences(), call.layout.heads, call.layout.queries.max_length(),
              call.layout.keys.max_length()},
        queries(call.layout.queries, sizes.heads, call.operands.q.data.device()),
        keys(call.layout.keys, sizes.heads, call.operands.q.data.device()),
        q(queries.add(call.operands.q.data)),
        k(keys.add(call.operands.k.data)),
        v(keys.add(call.operands.v.data)),
        mask_type(call.layout.band.is_bounded() ? kCausal : 0) {
    const bool hides_padding = is_ragged(call.layout.keys);
    if (args.bias.data == nullptr && args.keep == nullptr && !hides_padding) return;
    const auto varies = [&](int64_t kernels::ScoreStrides::* axis) {
      return args.bias_strides.*axis != 0 || args.keep_strides.*axis != 0;
    };
    constexpr int64_t kRowAlignment = 16;
    const gpu::PaddedScores stored{
        hides_padding || varies(&kernels::ScoreStrides::sequence) ? sizes.sequences : 1,
        varies(&kernels::ScoreStrides::head) ? sizes.heads : 1,
        varies(&kernels::ScoreStrides::query) ? sizes.queries : 1,
        at::round_up(sizes.keys, kRowAlignment)};
    const at::Tensor all = call.queue.empty(
        {stored.sequences, stored.heads, stored.queries, stored.keys}, q.scalar_type());
    gpu::write_padded_bias(call.queue, args, stored, target({all}));
    bias = all.narrow(3, 0, sizes.keys).expand({sizes.sequences, sizes.heads, sizes.queries, -1});
  }

  static constexpr int64_t kCausal = 1;  // From the top left.

  gpu::Attention args;
  gpu::PaddedScores sizes;
  Padding queries;
  Padding keys;
  at::Tensor q;
  at::Tensor k;
  at::Tensor v;
  std::optional<at::Tensor> bias;
  int64_t mask_type;
};

VendorResults efficient_forward(const VendorCall& call) {
  const PaddedCall x(call);
  const auto [out, log_sums, seed, offset, queries, keys] = at::_efficient_attention_forward(
      x.q, x.k, x.v, x.bias, std::nullopt, std::nullopt, std::nullopt, std::nullopt,
      call.layout.dropout.rate, x.mask_type, /*compute_log_sumexp=*/true, call.layout.scale);
  return {x.queries.remove(out), log_sums, seed, offset};
}

std::array<at::Tensor, 3> efficient_backward(const VendorCall& call, const VendorResults& results,
                                             const at::Tensor& grad, const BiasGradient& bias) {
  const PaddedCall x(call);
  const auto& [out, log_sums, seed, offset] = results;
  const auto [q, k, v, scores] = at::_efficient_attention_backward(
      x.queries.add(grad), x.q, x.k, x.v, x.bias, x.queries.add(out), std::nullopt, std::nullopt,
      x.sizes.queries, x.sizes.keys, log_sums, call.layout.dropout.rate, seed, offset, x.mask_type,
      bias.total.defined(), call.layout.scale);
  if (bias.total.defined()) {
    gpu::add_bias_gradient(call.queue, x.args, x.sizes, source({scores.flatten(0, 2), bias.scale}),
                           bias.unless, write(bias.total));
  }
  return {x.queries.remove(q), x.keys.remove(k), x.keys.remove(v)};
}

}  // namespace

const VendorKernel& efficient_attention() {
  static constexpr VendorKernel kKernel{"efficient", efficient_takes, efficient_forward,
                                        efficient_backward};
  return kKernel;
}

}  // namespace mezzo::ops::cuda
