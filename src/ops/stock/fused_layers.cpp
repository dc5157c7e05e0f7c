// These two operations hide their products from the dispatcher, so they are spelled out here in
// those that a scope serves.

#include <ATen/ops/_native_multi_head_attention.h>
#include <ATen/ops/_nested_from_padded.h>
#include <ATen/ops/_transformer_encoder_layer_fwd.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>

#include <cmath>
#include <limits>

#include "ops/stock/kernels.h"
#include "ops/stock/key.h"
#include "ops/stock/serving.h"

namespace mezzo::ops::stock {
namespace {

// [sequences, length, width]. TransformerEncoder turns a batch with a padding mask into a nested
// one.
at::Tensor padded(const at::Tensor& x) {
  return x.is_nested() ? x.to_padded_tensor(0) : x;
}

at::Tensor nested_like(const at::Tensor& result, const at::Tensor& input) {
  return input.is_nested() ? at::_nested_from_padded(result, input._nested_tensor_size()) : result;
}

// [sequences, length]: which positions of the padded form hold a token.
at::Tensor real_positions(const at::Tensor& nested) {
  const at::Tensor lengths = nested._nested_tensor_size().narrow(1, 0, 1);
  return at::arange(lengths.max().item<int64_t>()).lt(lengths).to(nested.device());
}

// A mask that is not zero hides a key. Its type says whether one of two axes is for padding.
OptionalTensor keys_to_keep(const at::Tensor& key, const OptionalTensor& mask,
                            std::optional<int64_t> mask_type) {
  if (key.is_nested()) return real_positions(key).unsqueeze(1).unsqueeze(1);
  if (!mask || !mask->defined()) return std::nullopt;
  const at::Tensor keep = mask->eq(0);
  return keep.dim() == 2 && mask_type == 1 ? keep.unsqueeze(1).unsqueeze(1) : keep;
}

struct Projections {
  int64_t heads;
  const at::Tensor& qkv_weight;
  const at::Tensor& qkv_bias;
  const at::Tensor& out_weight;
  const at::Tensor& out_bias;

  // Queries, keys or values, by `part`: [sequences, heads, length, width / heads].
  at::Tensor project(const at::Tensor& x, int64_t part) const {
    const int64_t width = x.size(2);
    return stock::linear(x, qkv_weight.narrow(0, part * width, width),
                         qkv_bias.narrow(0, part * width, width))
        .unflatten(2, {heads, -1})
        .transpose(1, 2);
  }

  at::Tensor mix(const at::Tensor& values) const {
    return stock::linear(values.transpose(1, 2).flatten(2), out_weight, out_bias);
  }

  at::Tensor attend(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                    const OptionalTensor& keep) const {
    return mix(stock::scaled_dot_product_attention(project(query, 0), project(key, 1),
                                                   project(value, 2), keep, 0, false, {}, false));
  }
};

bool takes_layer(const at::Tensor& input, const at::Tensor& qkv_weight, int64_t width) {
  return is_served({qkv_weight}) && input.dim() == 3 && input.size(2) == width && input.numel() > 0;
}

}  // namespace

std::tuple<at::Tensor, at::Tensor> native_multi_head_attention(
    const at::Tensor& query, const at::Tensor& key, const at::Tensor& value, int64_t width,
    int64_t heads, const at::Tensor& qkv_weight, const at::Tensor& qkv_bias,
    const at::Tensor& out_weight, const at::Tensor& out_bias, const OptionalTensor& mask,
    bool need_weights, bool average_weights, std::optional<int64_t> mask_type) {
  const c10::impl::ExcludeDispatchKeyGuard below(kKey);
  if (!takes_layer(query, qkv_weight, width)) {
    return at::_native_multi_head_attention(query, key, value, width, heads, qkv_weight, qkv_bias,
                                            out_weight, out_bias, mask, need_weights,
                                            average_weights, mask_type);
  }
  const Projections layer{heads, qkv_weight, qkv_bias, out_weight, out_bias};
  const OptionalTensor keep = keys_to_keep(key, mask, mask_type);
  if (!need_weights) {
    return {nested_like(layer.attend(padded(query), padded(key), padded(value), keep), query), {}};
  }
  const at::Tensor q = layer.project(padded(query), 0);
  at::Tensor scores =
      stock::matmul(q, layer.project(padded(key), 1).mT()).div_(std::sqrt(q.size(3)));
  if (keep) scores.masked_fill_(~*keep, -std::numeric_limits<double>::infinity());
  at::Tensor weights = scores.softmax(3);
  if (query.is_nested()) weights.masked_fill_(~real_positions(query).unsqueeze(1).unsqueeze(3), 0);
  return {nested_like(layer.mix(stock::matmul(weights, layer.project(padded(value), 2))), query),
          average_weights ? weights.mean(1) : weights};
}

at::Tensor transformer_encoder_layer_fwd(
    const at::Tensor& input, int64_t width, int64_t heads, const at::Tensor& qkv_weight,
    const at::Tensor& qkv_bias, const at::Tensor& out_weight, const at::Tensor& out_bias,
    bool use_gelu, bool norm_first, double eps, const at::Tensor& norm1_weight,
    const at::Tensor& norm1_bias, const at::Tensor& norm2_weight, const at::Tensor& norm2_bias,
    const at::Tensor& up_weight, const at::Tensor& up_bias, const at::Tensor& down_weight,
    const at::Tensor& down_bias, const OptionalTensor& mask, std::optional<int64_t> mask_type) {
  const c10::impl::ExcludeDispatchKeyGuard below(kKey);
  if (!takes_layer(input, qkv_weight, width)) {
    return at::_transformer_encoder_layer_fwd(input, width, heads, qkv_weight, qkv_bias, out_weight,
                                              out_bias, use_gelu, norm_first, eps, norm1_weight,
                                              norm1_bias, norm2_weight, norm2_bias, up_weight,
                                              up_bias, down_weight, down_bias, mask, mask_type);
  }
  const Projections layer{heads, qkv_weight, qkv_bias, out_weight, out_bias};
  const OptionalTensor keep = keys_to_keep(input, mask, mask_type);
  const auto attend = [&](const at::Tensor& x) { return layer.attend(x, x, x, keep); };
  const auto feed_forward = [&](const at::Tensor& x) {
    at::Tensor z = stock::linear(x, up_weight, up_bias);
    return stock::linear(use_gelu ? at::gelu_(z) : z.relu_(), down_weight, down_bias);
  };
  const auto add = [&](const at::Tensor& x, const auto& sublayer, const at::Tensor& weight,
                       const at::Tensor& bias) {
    const auto norm = [&](const at::Tensor& rows) {
      return at::layer_norm(rows, {width}, weight, bias, eps);
    };
    return norm_first ? sublayer(norm(x)).add_(x) : norm(sublayer(x).add_(x));
  };
  const at::Tensor attended = add(padded(input), attend, norm1_weight, norm1_bias);
  return nested_like(add(attended, feed_forward, norm2_weight, norm2_bias), input);
}

}  // namespace mezzo::ops::stock
