#pragma once

#include <ATen/core/Tensor.h>

#include <optional>

#include "core/scaled.h"
#include "kernels/dropout_mask.h"
#include "kernels/norm_kind.h"
#include "mezzo/core/activation.h"
#include "ops/attention_operands.h"

namespace mezzo::ops {

using kernels::DropoutMask;
using kernels::NormKind;

// dropout(f(z) * linear), where only a gated activation has `linear`.
struct Nonlinearity {
  Activation f;
  DropoutMask dropout;
};

// The result of a product, with its largest magnitude if that was found on the way.
struct Sums {
  at::Tensor values;
  std::optional<float> largest{};
};

// A nonlinearity's inputs, or their gradients.
struct Preactivations {
  Scaled z;
  Scaled linear;
};

struct Activated {
  Scaled output;
  Preactivations inputs;  // Only if asked for.
};

struct NormInputs {
  NormKind kind;
  at::Tensor x;
  DropoutMask dropout;  // On x.
  at::Tensor residual;  // May be undefined.
  at::Tensor weight;
  at::Tensor bias;  // May be undefined.
  double eps;
  bool keep_sum;
};

// What a norm's backward pass reads: the rows before weight and bias, each times a factor.
struct NormalizedRows {
  Scaled rows;
  at::Tensor factors;  // [rows]: one over the deviation; for NoNorm, a power of two.
};

struct Normalized {
  at::Tensor output;
  at::Tensor sum;        // dropout(x) + residual; only if asked for.
  NormalizedRows saved;  // Only if asked for.
  Scaled operand{};      // The output as quantize_rows gives it, if the back end writes that too.
};

struct NormBackwardInputs {
  NormKind kind;
  at::Tensor grad;
  at::Tensor skip_grad;  // Of the sum, if that was kept.
  NormalizedRows saved;
  at::Tensor weight;
  DropoutMask dropout;
  bool bias_gradient;
};

struct NormGradients {
  at::Tensor x;
  at::Tensor residual;
  at::Tensor weight;
  at::Tensor bias;
};

// What a back end implements. The ops validate, then build their forward and backward passes from
// these. Nothing here records gradients. Plain tensors are fp32 (fp64 with an fp64 format), and all
// but a product's operands are contiguous.
class Primitives {
 public:
  virtual ~Primitives() = default;

  // [cols], on the device of `like`. Each `column_sums` below must be a fresh one of these.
  virtual at::Tensor room_for_sums(int64_t cols, const at::Tensor& like) const {
    return like.new_empty({cols});
  }

  // Rounds x to the format. Given `column_sums`, also sets it to the sum of x's rows.
  virtual Scaled quantize(const at::Tensor& x, Format format,
                          const at::Tensor& column_sums) const = 0;

  // Rounds x, [rows, cols], and makes NaN of each row that range scaling loses to a far larger one.
  // See kernels/lost_rows.h.
  virtual Scaled quantize_rows(const at::Tensor& x, Format format) const = 0;

  // out = a b + bias, or out += a b + bias. Operands may be transposed; bias may be undefined.
  // All three may have a first axis for a batch, and there is then no bias.
  virtual void matmul(const Scaled& a, const Scaled& b, const at::Tensor& bias,
                      const at::Tensor& out, bool accumulate) const = 0;

  // out = a b + bias, for a result that is to be rounded in the format.
  virtual Sums measured_matmul(const Scaled& a, const Scaled& b, const at::Tensor& bias,
                               const at::Tensor& out, Format /*format*/) const {
    matmul(a, b, bias, out, /*accumulate=*/false);
    return {out};
  }

  // The output and, for backward, the inputs, all [rows, cols] and rounded to the format.
  virtual Activated activate(const Nonlinearity& function, const Sums& z, const Sums& linear,
                             Format format, bool save) const = 0;

  // The inputs' gradients, rounded to the format. `column_sums` is as in quantize, for that of z.
  virtual Preactivations activate_backward(const Nonlinearity& function, const Sums& grad,
                                           const Preactivations& inputs, Format format,
                                           const at::Tensor& column_sums) const = 0;

  // x is [rows, cols].
  virtual at::Tensor dropout(const at::Tensor& x, const DropoutMask& mask) const = 0;

  // Rotary positions, as kernels::Rotation defines them.
  virtual at::Tensor rotate(const at::Tensor& x, const at::Tensor& turns,
                            float direction) const = 0;

  // Norm(dropout(x) + residual) over [rows, cols].
  virtual Normalized layer_norm(const NormInputs& inputs, Format format, bool save) const = 0;
  virtual NormGradients layer_norm_backward(const NormBackwardInputs& inputs) const = 0;

  // Rounds those of q, k and v that are not in the format yet. Probabilities and score gradients
  // are rounded too, since they are matrix operands.
  virtual Attended attention(const AttentionOperands& operands, const AttentionLayout& layout,
                             Format format, bool save) const = 0;
  virtual AttentionGradients attention_backward(const at::Tensor& grad, const AttentionSaved& saved,
                                                const AttentionLayout& layout, Format format,
                                                bool bias_gradient) const = 0;

  // The loss of each row of logits, [rows, classes], which may be overwritten. Unless `grad` is
  // undefined, each loss's gradient is written into it, at its scale.
  virtual at::Tensor cross_entropy(const at::Tensor& logits, const at::Tensor& labels,
                                   const Scaled& grad) const = 0;

  // Attention multiplies parts of its operands, so it has no use for a survey of the whole.
  Scaled quantize_for_attention(const at::Tensor& x, Format format) const {
    Scaled rounded = quantize(x, {format.dtype, format.range_scaled}, {});
    rounded.as_integers = format.as_integers;
    return rounded;
  }

 protected:
  AttentionOperands with_rounded_qkv(AttentionOperands operands, Format format) const {
    for (Scaled* x : {&operands.q, &operands.k, &operands.v}) {
      if (x->data.scalar_type() != format.dtype) *x = quantize_for_attention(x->data, format);
    }
    return operands;
  }
};

// Plain ATen, for any device and fp64: the specification and the fallback.
const Primitives& reference_primitives();
const Primitives& cpu_primitives();

const Primitives& primitives_for(const at::Tensor& tensor);

}  // namespace mezzo::ops
