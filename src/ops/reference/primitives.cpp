#include "ops/primitives.h"

#include <ATen/ATen.h>

#include <limits>
#include <vector>

#include "kernels/lost_rows.h"
#include "ops/reference/attention.h"
#include "ops/reference/dropout.h"
#include "ops/reference/rounding.h"

namespace mezzo::ops {
namespace reference {
namespace {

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

at::Tensor row_means(const at::Tensor& x) {
  return x.mean(1, /*keepdim=*/true);
}

// [rows]. An overflowed variance would otherwise normalize its row to zeros, and go unnoticed.
at::Tensor inverse_deviations(const at::Tensor& centered, double eps) {
  const at::Tensor variance = centered.square().mean(1);
  return (variance + eps)
      .rsqrt()
      .masked_fill(variance.isinf(), std::numeric_limits<double>::quiet_NaN());
}

class Backend final : public Primitives {
 public:
  Scaled quantize(const at::Tensor& x, Format format,
                  const at::Tensor& column_sums) const override {
    if (column_sums.defined()) column_sums.copy_(x.sum(0));
    return round_to(format, x);
  }

  Scaled quantize_rows(const at::Tensor& x, Format format) const override {
    Scaled rounded = quantize(x, format, {});
    if (!rounded.scale.defined()) return rounded;
    const auto is_usable = [](const at::Tensor& rows) {
      return rows.abs().amax(1).ge(kernels::kLeastUsableFp16);
    };
    rounded.data.select(1, 0).masked_fill_(is_usable(x) & ~is_usable(rounded.data),
                                           std::numeric_limits<double>::quiet_NaN());
    return rounded;
  }

  void matmul(const Scaled& a, const Scaled& b, const at::Tensor& bias, const at::Tensor& out,
              bool accumulate) const override {
    const int beta = accumulate ? 1 : 0;
    out.dim() == 2 ? out.addmm_(a.widen(), b.widen(), beta)
                   : out.baddbmm_(a.widen(), b.widen(), beta);
    if (bias.defined()) out.add_(bias);
  }

  Activated activate(const Nonlinearity& function, const Sums& of_z, const Sums& of_linear,
                     Format format, bool save) const override {
    const at::Tensor& z = of_z.values;
    const at::Tensor& linear = of_linear.values;
    const at::Tensor gate = apply_activation(function.f, z);
    Activated result{
        round_to(format, dropout(linear.defined() ? gate * linear : gate, function.dropout))};
    if (save) {
      result.inputs = {round_to(format, z), linear.defined() ? round_to(format, linear) : Scaled{}};
    }
    return result;
  }

  Preactivations activate_backward(const Nonlinearity& function, const Sums& grad,
                                   const Preactivations& inputs, Format format,
                                   const at::Tensor& column_sums) const override {
    const at::Tensor z = inputs.z.widen();
    at::Tensor g = dropout(grad.values, function.dropout);
    Scaled grad_linear;
    if (inputs.linear.data.defined()) {
      grad_linear = round_to(format, g * apply_activation(function.f, z));
      g = g * inputs.linear.widen();
    }
    return {quantize(activation_gradient(function.f, g, z), format, column_sums), grad_linear};
  }

  at::Tensor dropout(const at::Tensor& x, const DropoutMask& mask) const override {
    return drop(x, mask, at::arange(x.size(0), x.options().dtype(at::kLong)).unsqueeze(1));
  }

  at::Tensor rotate(const at::Tensor& x, const at::Tensor& turns, float direction) const override {
    const std::vector<at::Tensor> point = x.unflatten(1, {-1, turns.size(1)}).chunk(2, 2);
    const std::vector<at::Tensor> turn = turns.unsqueeze(1).chunk(2, 2);
    const at::Tensor sine = turn[1] * direction;
    return at::cat({point[0] * turn[0] - point[1] * sine, point[1] * turn[0] + point[0] * sine}, 2)
        .flatten(1);
  }

  Normalized layer_norm(const NormInputs& inputs, Format format, bool save) const override {
    const at::Tensor dropped = dropout(inputs.x, inputs.dropout);
    const at::Tensor sum = inputs.residual.defined() ? dropped + inputs.residual : dropped.clone();
    const at::Tensor centered = inputs.kind == NormKind::layer ? sum - row_means(sum) : sum;
    const at::Tensor factors = inputs.kind == NormKind::none
                                   ? sum.new_ones({sum.size(0)})
                                   : inverse_deviations(centered, inputs.eps);
    const at::Tensor normalized = centered * factors.unsqueeze(1);
    const at::Tensor weighted = normalized * inputs.weight;
    return {inputs.bias.defined() ? weighted + inputs.bias : weighted,
            inputs.keep_sum ? sum : at::Tensor(),
            {save ? round_to(format, normalized) : Scaled{}, factors}};
  }

  NormGradients layer_norm_backward(const NormBackwardInputs& inputs) const override {
    const at::Tensor unit = inputs.saved.rows.widen();
    const at::Tensor g = inputs.grad * inputs.weight;
    at::Tensor grad_sum = inputs.kind == NormKind::layer ? g - row_means(g) : g;
    if (inputs.kind != NormKind::none) {
      grad_sum = (grad_sum - unit * row_means(g * unit)) * inputs.saved.factors.unsqueeze(1);
    }
    if (inputs.skip_grad.defined()) grad_sum = grad_sum + inputs.skip_grad;
    return {dropout(grad_sum, inputs.dropout), grad_sum, (inputs.grad * unit).sum(0),
            inputs.bias_gradient ? inputs.grad.sum(0) : at::Tensor()};
  }

  Attended attention(const AttentionOperands& operands, const AttentionLayout& layout,
                     Format format, bool /*save*/) const override {
    const AttentionOperands rounded = with_rounded_qkv(operands, format);
    return {attend(rounded, layout, format), {rounded}};
  }

  AttentionGradients attention_backward(const at::Tensor& grad, const AttentionSaved& saved,
                                        const AttentionLayout& layout, Format format,
                                        bool bias_gradient) const override {
    return attend_backward(quantize(grad, format, {}), saved.operands, layout, format,
                           bias_gradient);
  }

  at::Tensor cross_entropy(const at::Tensor& logits, const at::Tensor& labels,
                           const Scaled& grad) const override {
    const at::Tensor log_probabilities = logits.log_softmax(1);
    const at::Tensor index = labels.unsqueeze(1);
    if (grad.data.defined()) {
      const at::Tensor errors =
          log_probabilities.exp().scatter_add_(1, index, logits.new_full(index.sizes(), -1));
      grad.data.copy_(grad.scale.defined() ? errors / grad.scale : errors);
    }
    return -log_probabilities.gather(1, index).squeeze(1);
  }
};

}  // namespace
}  // namespace reference

const Primitives& reference_primitives() {
  static const reference::Backend instance;
  return instance;
}

}  // namespace mezzo::ops
