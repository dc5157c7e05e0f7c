#pragma once

#include <ATen/core/Tensor.h>

#include "core/scaled.h"
#include "kernels/dropout_mask.h"
#include "mezzo/core/activation.h"
#include "mezzo/core/packing.h"

namespace mezzo::ops {

using kernels::DropoutMask;

struct Activated {
  Scaled output;
  Scaled input;  // Only if asked for.
};

struct NormInputs {
  at::Tensor x;
  DropoutMask dropout;  // On x.
  at::Tensor residual;  // May be undefined.
  at::Tensor weight;
  at::Tensor bias;
  double eps;
};

struct Normalized {
  at::Tensor output;
  Scaled normalized;       // Before weight and bias; only if asked for.
  at::Tensor inverse_std;  // [rows]
};

struct NormGradients {
  at::Tensor x;
  at::Tensor residual;
  at::Tensor weight;
  at::Tensor bias;
};

struct AttentionLayout {
  Packing queries;
  Packing keys;
  int64_t heads;
  double scale;
  DropoutMask dropout;  // Its row is `query token * heads + head`, and its column the key.
};

struct AttentionOperands {
  Scaled q;  // [query tokens, heads * head_dim]
  Scaled k;  // [key tokens, heads * head_dim]
  Scaled v;  // [key tokens, heads * head_dim]
  // Each undefined or [sequences or 1, heads or 1, queries or 1, keys]
  Scaled bias;
  at::Tensor keep;
};

struct AttentionGradients {
  at::Tensor q;
  at::Tensor k;
  at::Tensor v;
  at::Tensor bias;  // Only if asked for.
};

// What a back end implements. The ops validate, then build their forward and backward passes from
// these. Nothing here records gradients. Plain tensors are fp32 (fp64 with an fp64 format), and all
// but a product's operands are contiguous.
class Primitives {
 public:
  virtual ~Primitives() = default;

  // Rounds x to the format. Given `column_sums`, [cols], also sets it to the sum of x's rows.
  virtual Scaled quantize(const at::Tensor& x, Format format,
                          const at::Tensor& column_sums) const = 0;

  // out = a b + bias, or out += a b + bias. Operands may be transposed; bias may be undefined.
  virtual void matmul(const Scaled& a, const Scaled& b, const at::Tensor& bias,
                      const at::Tensor& out, bool accumulate) const = 0;

  // f(z) and, for backward, z, both rounded to the format.
  virtual Activated activate(Activation f, const at::Tensor& z, Format format, bool save) const = 0;

  // quantize(grad * f'(z), format, column_sums)
  virtual Scaled activate_backward(Activation f, const at::Tensor& grad, const Scaled& z,
                                   Format format, const at::Tensor& column_sums) const = 0;

  // x is [rows, cols].
  virtual at::Tensor dropout(const at::Tensor& x, const DropoutMask& mask) const = 0;

  // LayerNorm(dropout(x) + residual) over [rows, cols].
  virtual Normalized layer_norm(const NormInputs& inputs, Format format, bool save) const = 0;
  virtual NormGradients layer_norm_backward(const at::Tensor& grad, const Scaled& normalized,
                                            const at::Tensor& inverse_std, const at::Tensor& weight,
                                            const DropoutMask& mask) const = 0;

  // [query tokens, heads * head_dim]. Probabilities and score gradients are rounded to the format
  // too, since they are matrix operands.
  virtual at::Tensor attention(const AttentionOperands& operands, const AttentionLayout& layout,
                               Format format) const = 0;
  virtual AttentionGradients attention_backward(const Scaled& grad,
                                                const AttentionOperands& operands,
                                                const AttentionLayout& layout, Format format,
                                                bool bias_gradient) const = 0;
};

// Plain ATen, for any device and fp64: the specification and the fallback.
const Primitives& reference_primitives();
const Primitives& cpu_primitives();

const Primitives& primitives_for(const at::Tensor& tensor);

}  // namespace mezzo::ops
