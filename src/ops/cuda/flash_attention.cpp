// FlashAttention takes packed sequences and any band of keys, but no bias or mask.

#include <ATen/ops/_flash_attention_backward.h>
#include <ATen/ops/_flash_attention_forward.h>

#include <optional>

#include "ops/cuda/vendor_kernel.h"

namespace mezzo::ops::cuda {
namespace {

// Its backward pass takes 128 spare rows of fp32 for each sequence, however short.
bool flash_takes(const Gpu& card, const AttentionOperands& terms, int64_t width,
                 const AttentionLayout& layout) {
  constexpr int kFirstArchitecture = 80;
  constexpr int64_t kSpareRows = 128;
  constexpr int64_t kMostSpareValues = int64_t{1} << 28U;
  return card.architecture >= kFirstArchitecture && !terms.bias.data.defined() &&
         !terms.keep.defined() &&
         layout.queries.sequences() * kSpareRows * width <= kMostSpareValues;
}

// [tokens, heads, head_dim]
at::Tensor by_head(const at::Tensor& x, const AttentionLayout& layout) {
  return x.unflatten(1, {layout.heads, -1});
}

// As in a KeyBand, the queries are a sequence's last positions.
struct FlashBand {
  explicit FlashBand(const AttentionLayout& layout) {
    const int64_t longest = layout.keys.max_length();
    if (layout.band.before >= longest && (layout.band.after == 0 || layout.band.after >= longest)) {
      causal = layout.band.after == 0;
    } else {
      left = std::min(layout.band.before, longest - 1);
      right = std::min(layout.band.after, longest - 1);
    }
  }

  bool causal = false;
  std::optional<int64_t> left;
  std::optional<int64_t> right;
};

VendorResults flash_forward(const VendorCall& call) {
  const auto& [queue, x, layout] = call;
  const FlashBand band(layout);
  const auto [out, log_sums, random_state, spare, debug_mask] = at::_flash_attention_forward(
      by_head(x.q.data, layout), by_head(x.k.data, layout), by_head(x.v.data, layout),
      queue.offsets_of(layout.queries), queue.offsets_of(layout.keys), layout.queries.max_length(),
      layout.keys.max_length(), layout.dropout.rate, band.causal, /*return_debug_mask=*/false,
      layout.scale, band.left, band.right);
  return {out.flatten(1), log_sums, random_state, spare};
}

std::array<at::Tensor, 3> flash_backward(const VendorCall& call, const VendorResults& results,
                                         const at::Tensor& grad, const BiasGradient& /*bias*/) {
  const auto& [queue, x, layout] = call;
  const auto& [out, log_sums, random_state, spare] = results;
  const FlashBand band(layout);
  const auto [q, k, v] = at::_flash_attention_backward(
      by_head(grad, layout), by_head(x.q.data, layout), by_head(x.k.data, layout),
      by_head(x.v.data, layout), by_head(out, layout), log_sums, queue.offsets_of(layout.queries),
      queue.offsets_of(layout.keys), layout.queries.max_length(), layout.keys.max_length(),
      layout.dropout.rate, band.causal, random_state, spare, layout.scale, band.left, band.right);
  return {q.flatten(1), k.flatten(1), v.flatten(1)};
}

}  // namespace

const VendorKernel& flash_attention() {
  static constexpr VendorKernel kKernel{"flash", flash_takes, flash_forward, flash_backward};
  return kKernel;
}

}  // namespace mezzo::ops::cuda
