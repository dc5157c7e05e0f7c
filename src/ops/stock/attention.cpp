#include <ATen/ExpandUtils.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "ops/additive_mask.h"
#include "ops/attention.h"
#include "ops/stock/kernels.h"
#include "ops/stock/key.h"
#include "ops/stock/serving.h"

namespace mezzo::ops::stock {
namespace {

// The sizes of the scores, [..., heads, queries, keys], if the arguments are of the usual form:
// k and v have the leading sizes of q or sizes of 1, and with `grouped` a divisor of its heads.
std::optional<std::vector<int64_t>> score_sizes(const at::Tensor& q, const at::Tensor& k,
                                                const at::Tensor& v, bool grouped) {
  if (q.dim() < 2 || k.dim() != q.dim() || v.dim() != q.dim() || k.size(-1) != q.size(-1) ||
      k.size(-2) != v.size(-2)) {
    return std::nullopt;
  }
  std::vector<int64_t> sizes = q.sizes().vec();
  sizes.back() = k.size(-2);
  for (int64_t axis = 0; axis < q.dim() - 2; ++axis) {
    const bool may_divide = grouped && axis == q.dim() - 3;
    if (!may_divide) sizes[axis] = std::max({q.size(axis), k.size(axis), v.size(axis)});
    for (const int64_t size : {q.size(axis), k.size(axis), v.size(axis)}) {
      if (may_divide ? sizes[axis] % size != 0 : size != sizes[axis] && size != 1) {
        return std::nullopt;
      }
    }
  }
  return sizes;
}

// x, which broadcasts to `scores` but for its last two axes, as [sequences, heads, rows, columns].
// Sizes of 1 stay so where they can.
at::Tensor with_four_axes(at::Tensor x, at::IntArrayRef scores) {
  while (x.dim() < std::max<int64_t>(std::ssize(scores), 4)) x = x.unsqueeze(0);
  if (x.dim() == 4) return x;
  std::vector<int64_t> sizes = scores.vec();
  std::fill(sizes.end() - 3, sizes.end(), -1);
  return x.expand(sizes).flatten(0, -4);
}

struct Heads {
  int64_t sequences;
  int64_t count;
  int64_t width;

  // [sequences or 1, a divisor of count, length, at most width] to [tokens, count * width]. That is
  // a view if x came from a projection.
  at::Tensor pack(at::Tensor x) const {
    if (x.size(3) < width) x = at::constant_pad_nd(x, {0, width - x.size(3)});
    x = x.transpose(1, 2);
    if (x.size(0) != sequences || x.size(2) != count) {
      x = x.unsqueeze(3).expand({sequences, -1, -1, count / x.size(2), -1});
    }
    return x.reshape({-1, count * width});
  }
};

void set_mask(at::Tensor mask, int64_t keys, AttentionSettings& settings) {
  for (int64_t axis = 0; axis < 3 && !mask.requires_grad(); ++axis) {
    if (mask.stride(axis) == 0) mask = mask.narrow(axis, 0, 1);
  }
  mask = mask.expand({-1, -1, -1, keys});
  if (mask.scalar_type() == at::kBool) {
    settings.keep = mask;
    return;
  }
  const auto [keep, bias] = split_additive(mask);
  // Softmax ignores a shift of a row. After it, the terms that matter most round the least.
  const at::Tensor peak = bias.detach().masked_fill(~keep, kMaskedScore).amax(3, /*keepdim=*/true);
  settings.keep = keep;
  settings.bias = (bias - peak).masked_fill_(~keep, 0);
}

// LibTorch's causal queries are the first positions, and the op's are the last.
void set_causal(int64_t queries, int64_t keys, at::Device device, AttentionSettings& settings) {
  settings.causal = queries == keys;
  if (settings.causal) return;
  const at::Tensor earlier =
      at::ones({1, 1, queries, keys}, at::TensorOptions(device).dtype(at::kBool)).tril_();
  settings.keep = settings.keep.defined() ? settings.keep & earlier : earlier;
}

bool takes_mask(const at::Tensor& mask, const at::Tensor& q, at::IntArrayRef scores) {
  if (!mask.defined()) return true;
  const bool is_flags = mask.scalar_type() == at::kBool && mask.device() == q.device();
  return (is_flags || is_served({q, mask})) && at::is_expandable_to(mask.sizes(), scores);
}

}  // namespace

at::Tensor scaled_dot_product_attention(const at::Tensor& q, const at::Tensor& k,
                                        const at::Tensor& v, const OptionalTensor& mask,
                                        double dropout, bool is_causal, std::optional<double> scale,
                                        bool enable_gqa) {
  const c10::impl::ExcludeDispatchKeyGuard below(kKey);
  const at::Tensor term = mask.value_or(at::Tensor());
  const auto scores = is_served({q, k, v}) ? score_sizes(q, k, v, enable_gqa) : std::nullopt;
  if (!scores || !takes_mask(term, q, *scores) || !(dropout >= 0) || dropout >= 1) {
    return at::scaled_dot_product_attention(q, k, v, mask, dropout, is_causal, scale, enable_gqa);
  }
  const int64_t queries = q.size(-2);
  const int64_t keys = k.size(-2);
  const int64_t count = q.dim() > 2 ? scores->end()[-3] : 1;
  const Heads heads{c10::multiply_integers(*scores) / (count * queries * keys), count,
                    std::max(q.size(-1), v.size(-1))};

  AttentionSettings settings{
      .heads = count, .scale = scale.value_or(1 / std::sqrt(q.size(-1))), .dropout = dropout};
  if (term.defined()) set_mask(with_four_axes(term, *scores), keys, settings);
  if (is_causal) set_causal(queries, keys, q.device(), settings);
  const auto packed = [&](const at::Tensor& x) { return heads.pack(with_four_axes(x, *scores)); };
  at::Tensor out =
      attention(packed(q), packed(k), packed(v), Packing::uniform(heads.sequences, queries),
                Packing::uniform(heads.sequences, keys), settings)
          .view({heads.sequences, queries, count, heads.width})
          .transpose(1, 2);
  if (v.size(-1) < heads.width) out = out.narrow(3, 0, v.size(-1));

  std::vector<int64_t> sizes = *scores;
  sizes.back() = v.size(-1);
  // LibTorch's result has the layout of q, and callers take views that rely on it.
  return q.is_contiguous() ? out.reshape(sizes).contiguous() : out.reshape(sizes);
}

}  // namespace mezzo::ops::stock
