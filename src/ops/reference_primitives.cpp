#include <ATen/ATen.h>

#include <limits>
#include <tuple>
#include <vector>

#include "kernels/operand.h"
#include "ops/primitives.h"

namespace mezzo::ops {
namespace {

// kernels::range_scale of x's largest magnitude, without leaving the device.
at::Tensor range_scale(const at::Tensor& x) {
  const at::Tensor bound = x.abs().max();
  const at::Tensor exponent = std::get<1>(at::frexp(bound)) - kernels::kBoundExponent;
  const at::Tensor scale = at::exp2(exponent.clamp_min(kernels::kMinScaleExponent).to(at::kFloat));
  return at::where(bound.isfinite() & bound.gt(0), scale, 1.0);
}

Scaled round_to(Format format, const at::Tensor& x) {
  if (!format.range_scaled || x.numel() == 0) return {x.detach().to(format.dtype)};
  const at::Tensor scale = range_scale(x);
  return {(x / scale).to(format.dtype), scale};
}

// DropoutMask::mix on int64 tensors. Signed multipliers keep the products within 63 bits.
at::Tensor mix(at::Tensor x) {
  const auto fold = [](const at::Tensor& bits, int shift) {
    return bits ^ at::bitwise_right_shift(bits, shift);
  };
  x = fold(x & 0xFFFFFFFFLL, 16) * static_cast<int32_t>(DropoutMask::kMultiplier1);
  x = fold(x & 0xFFFFFFFFLL, 13) * static_cast<int32_t>(DropoutMask::kMultiplier2);
  return fold(x & 0xFFFFFFFFLL, 16);
}

// x, [..., cols], after dropout; `rows`, [..., 1], numbers its rows.
at::Tensor drop(const at::Tensor& x, const DropoutMask& mask, const at::Tensor& rows) {
  if (!mask.active()) return x;
  const auto high = static_cast<int64_t>(mask.seed >> 32U);
  const auto low = static_cast<int64_t>(mask.seed & 0xFFFFFFFFU);
  const at::Tensor columns = at::arange(x.size(-1), rows.options());
  const at::Tensor bits =
      mix(mix(mix(rows ^ high) + low) + columns * int64_t{DropoutMask::kColumnStep});
  return x * bits.ge(int64_t{mask.threshold()}) * mask.gain();
}

at::Tensor apply_activation(Activation f, const at::Tensor& z) {
  if (f == Activation::relu) return at::relu(z);
  if (f == Activation::silu) return at::silu(z);
  return at::gelu(z, f == Activation::gelu ? "none" : "tanh");
}

at::Tensor activation_gradient(Activation f, const at::Tensor& grad, const at::Tensor& z) {
  if (f == Activation::relu) return grad * z.gt(0);
  if (f == Activation::silu) return at::silu_backward(grad, z);
  return at::gelu_backward(grad, z, f == Activation::gelu ? "none" : "tanh");
}

// [heads, length, head_dim] to [length, heads * head_dim]
at::Tensor merge_heads(const at::Tensor& x) {
  return x.transpose(0, 1).flatten(1);
}

// Attention within one sequence, with tensors as [heads, length, ...].
class Sequence {
 public:
  Sequence(const AttentionOperands& operands, const AttentionLayout& layout, int64_t index)
      : layout_(layout),
        index_(index),
        q(split_heads(operands.q, layout.queries)),
        k(split_heads(operands.k, layout.keys)),
        v(split_heads(operands.v, layout.keys)),
        probabilities(softmax(operands)) {}

  at::Tensor split_heads(const Scaled& x, const Packing& packing) const {
    const Scaled rows{x.data.narrow(0, packing.offsets()[index_], packing.length(index_)), x.scale};
    return rows.widen().unflatten(1, {layout_.heads, -1}).transpose(0, 1);
  }

  // This sequence's part of a bias or mask: [heads or 1, queries or 1, keys].
  at::Tensor part(const at::Tensor& term) const {
    return term[term.size(0) == 1 ? 0 : index_].slice(1, 0, q.size(1)).slice(2, 0, k.size(1));
  }

  at::Tensor dropout(const at::Tensor& x) const {
    const int64_t first = layout_.queries.offsets()[index_] * layout_.heads;
    const at::Tensor rows =
        at::arange(first, first + q.size(1) * layout_.heads, x.options().dtype(at::kLong));
    return drop(x, layout_.dropout, rows.view({-1, layout_.heads, 1}).transpose(0, 1));
  }

 private:
  at::Tensor softmax(const AttentionOperands& operands) const {
    at::Tensor scores = q.matmul(k.mT()) * layout_.scale;
    if (operands.bias.data.defined())
      scores += Scaled{part(operands.bias.data), operands.bias.scale}.widen();
    if (!operands.keep.defined()) return scores.softmax(-1);
    const at::Tensor masked = part(operands.keep).logical_not();
    return scores.masked_fill(masked, -std::numeric_limits<double>::infinity())
        .softmax(-1)
        .masked_fill(masked.all(-1, /*keepdim=*/true), 0);
  }

  const AttentionLayout& layout_;
  int64_t index_;

 public:
  at::Tensor q;
  at::Tensor k;
  at::Tensor v;
  at::Tensor probabilities;  // [heads, queries, keys], before dropout.
};

class Reference final : public Primitives {
 public:
  Scaled quantize(const at::Tensor& x, Format format,
                  const at::Tensor& column_sums) const override {
    if (column_sums.defined()) column_sums.copy_(x.sum(0));
    return round_to(format, x);
  }

  void matmul(const Scaled& a, const Scaled& b, const at::Tensor& bias, const at::Tensor& out,
              bool accumulate) const override {
    out.addmm_(a.widen(), b.widen(), /*beta=*/accumulate ? 1 : 0);
    if (bias.defined()) out.add_(bias);
  }

  Activated activate(Activation f, const at::Tensor& z, Format format, bool save) const override {
    return {round_to(format, apply_activation(f, z)), save ? round_to(format, z) : Scaled{}};
  }

  Scaled activate_backward(Activation f, const at::Tensor& grad, const Scaled& z, Format format,
                           const at::Tensor& column_sums) const override {
    return quantize(activation_gradient(f, grad, z.widen()), format, column_sums);
  }

  at::Tensor dropout(const at::Tensor& x, const DropoutMask& mask) const override {
    return drop(x, mask, at::arange(x.size(0), x.options().dtype(at::kLong)).unsqueeze(1));
  }

  Normalized layer_norm(const NormInputs& inputs, Format format, bool save) const override {
    at::Tensor sum = dropout(inputs.x, inputs.dropout);
    if (inputs.residual.defined()) sum = sum + inputs.residual;
    const at::Tensor centered = sum - sum.mean(1, /*keepdim=*/true);
    const at::Tensor variance = centered.square().mean(1);
    const at::Tensor inverse_std =
        (variance + inputs.eps)
            .rsqrt()
            .masked_fill(variance.isinf(), std::numeric_limits<double>::quiet_NaN());
    const at::Tensor normalized = centered * inverse_std.unsqueeze(1);
    return {normalized * inputs.weight + inputs.bias,
            save ? round_to(format, normalized) : Scaled{}, inverse_std};
  }

  NormGradients layer_norm_backward(const at::Tensor& grad, const Scaled& normalized,
                                    const at::Tensor& inverse_std, const at::Tensor& weight,
                                    const DropoutMask& mask) const override {
    const at::Tensor unit = normalized.widen();
    const at::Tensor g = grad * weight;
    const at::Tensor grad_sum =
        (g - g.mean(1, /*keepdim=*/true) - unit * (g * unit).mean(1, /*keepdim=*/true)) *
        inverse_std.unsqueeze(1);
    return {dropout(grad_sum, mask), grad_sum, (grad * unit).sum(0), grad.sum(0)};
  }

  at::Tensor attention(const AttentionOperands& operands, const AttentionLayout& layout,
                       Format format) const override {
    std::vector<at::Tensor> outputs;
    for (int64_t i = 0; i < layout.queries.sequences(); ++i) {
      const Sequence s(operands, layout, i);
      const at::Tensor weights = round_to(format, s.dropout(s.probabilities)).widen();
      outputs.push_back(merge_heads(weights.matmul(s.v)));
    }
    return at::cat(outputs);
  }

  AttentionGradients attention_backward(const Scaled& grad, const AttentionOperands& operands,
                                        const AttentionLayout& layout, Format format,
                                        bool bias_gradient) const override {
    std::vector<at::Tensor> grad_q;
    std::vector<at::Tensor> grad_k;
    std::vector<at::Tensor> grad_v;
    at::Tensor grad_bias;
    if (bias_gradient) grad_bias = at::zeros_like(operands.bias.data, wide_type(format.dtype));
    for (int64_t i = 0; i < layout.queries.sequences(); ++i) {
      const Sequence s(operands, layout, i);
      const at::Tensor grad_out = s.split_heads(grad, layout.queries);
      const at::Tensor weights = round_to(format, s.dropout(s.probabilities)).widen();
      grad_v.push_back(merge_heads(weights.mT().matmul(grad_out)));

      const at::Tensor g = s.dropout(grad_out.matmul(s.v.mT()));
      const at::Tensor grad_scores =
          s.probabilities * (g - (g * s.probabilities).sum(-1, /*keepdim=*/true));
      if (bias_gradient) {
        const at::Tensor part = s.part(grad_bias);
        part.add_(grad_scores.sum_to_size(part.sizes()));
      }
      const at::Tensor rounded = round_to(format, grad_scores).widen() * layout.scale;
      grad_q.push_back(merge_heads(rounded.matmul(s.k)));
      grad_k.push_back(merge_heads(rounded.mT().matmul(s.q)));
    }
    return {at::cat(grad_q), at::cat(grad_k), at::cat(grad_v), grad_bias};
  }
};

}  // namespace

const Primitives& reference_primitives() {
  static const Reference instance;
  return instance;
}

}  // namespace mezzo::ops
