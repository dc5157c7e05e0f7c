#include "ops/matrix_product.h"

#include <functional>
#include <utility>
#include <vector>

#include "core/buffer_pool.h"
#include "core/compute_scope.h"
#include "core/layer_watch.h"
#include "ops/affine_inputs.h"
#include "ops/arguments.h"
#include "ops/autograd.h"
#include "ops/primitives.h"

namespace mezzo::ops {
namespace {

// The op's inputs, as it records and saves them.
constexpr size_t kLeft = 0;
constexpr size_t kRight = 1;
constexpr size_t kProductBias = 2;

at::Tensor dense_fp32(const at::Tensor& x) {
  if (!x.defined() || (x.scalar_type() == at::kFloat && x.is_contiguous())) return x;
  return pooled_empty(x.sizes(), x.options().dtype(at::kFloat)).copy_(x);
}

// How one operand is read. It is rounded in the order that its elements have in memory, and its
// gradient is written in that order, so a weight's transpose costs no copy either way.
struct Layout {
  std::vector<int64_t> sizes;  // In that order.
  bool transposed;
  bool batched;  // If not, any leading axes are more rows.

  Layout(const at::Tensor& x, bool is_batched)
      : transposed((is_batched || x.dim() == 2) && x.stride(-1) != 1 && x.stride(-2) == 1),
        batched(is_batched) {
    sizes = x.sizes().vec();
    if (transposed) std::swap(sizes.end()[-1], sizes.end()[-2]);
  }

  // A contiguous tensor of `sizes`, as the primitives take it.
  at::Tensor matrices(const at::Tensor& x) const {
    return batched ? x.view({-1, x.size(-2), x.size(-1)}) : x.view({-1, x.size(-1)});
  }

  at::Tensor oriented(const at::Tensor& x) const { return transposed ? x.mT() : x; }
};

struct MatrixProduct {
  const Primitives& backend;
  Format format;
  Layout left;
  Layout right;

  Scaled round(const at::Tensor& x, const Layout& layout, bool is_left) const {
    const at::Tensor source = layout.oriented(x);
    const bool is_weight = !layout.batched && (!is_left || is_part_of_parameter(x));
    const auto convert = [&] {
      const at::Tensor rows = dense_fp32(source).view({-1, source.size(-1)});
      const bool has_token_rows = is_left && !is_weight && !layout.transposed;
      return has_token_rows ? round_input(backend, rows, format)
                            : backend.quantize(rows, format, {});
    };
    // Memory that LibTorch cannot resize may be another library's too, which writes to it unseen.
    const bool may_share = format.is_narrow() && !layout.batched &&
                           (source.storage().resizable() || is_part_of_parameter(x));
    const auto share = is_weight ? compute_copy : input_copy;
    Scaled rounded = may_share ? share(source, convert) : convert();
    rounded.data = layout.oriented(layout.matrices(rounded.data.view(layout.sizes)));
    if (layout.batched) rounded.survey.reset();  // It is of all the matrices as one.
    return rounded;
  }

  // The gradient x y of the operand with this layout.
  at::Tensor gradient(const Scaled& x, const Scaled& y, const Layout& layout) const {
    const at::Tensor grad = pooled_empty(layout.sizes, x.data.options().dtype(at::kFloat));
    const bool flip = layout.transposed;
    backend.matmul(flip ? y.t() : x, flip ? x.t() : y, {}, layout.matrices(grad),
                   /*accumulate=*/false);
    return layout.oriented(grad);
  }

  void backward(BackwardPass& pass) const {
    const at::Tensor& output_grad = pass.output_grads[0];
    const at::Tensor sums = pass.wants(kProductBias)
                                ? backend.room_for_sums(output_grad.size(-1), output_grad)
                                : at::Tensor();
    const Scaled grad = backend.quantize(left.matrices(output_grad), format, sums);
    pass.set(kProductBias, sums);
    for (const size_t input : {kLeft, kRight}) {
      if (pass.watch && !left.batched) pass.watch(input, /*in_product=*/true, grad);
    }
    if (pass.wants(kRight)) pass.set(kRight, gradient(pass.saved[kLeft].t(), grad, right));
    if (pass.wants(kLeft)) pass.set(kLeft, gradient(grad, pass.saved[kRight].t(), left));
  }

  // The same in operations that autograd records.
  void recorded_backward(BackwardPass& pass) const {
    const at::Tensor& grad = pass.output_grads[0];
    const auto operand = [&](size_t input, const Layout& layout) {
      const at::Tensor values = layout.oriented(pass.saved[input].widen());
      return pass.rejoin(input, layout.oriented(values.reshape(layout.sizes)));
    };
    if (pass.wants(kLeft)) pass.set(kLeft, grad.matmul(operand(kRight, right).mT()));
    if (pass.wants(kRight)) {
      const at::Tensor a = operand(kLeft, left);
      pass.set(kRight,
               left.batched ? a.mT().matmul(grad) : a.flatten(0, -2).t().mm(grad.flatten(0, -2)));
    }
    if (pass.wants(kProductBias)) pass.set(kProductBias, grad.flatten(0, -2).sum(0));
  }
};

}  // namespace

at::Tensor matrix_product(const at::Tensor& a, const at::Tensor& b, const at::Tensor& bias) {
  const bool batched = b.dim() > 2;
  const MatrixProduct op{primitives_for(a), scope_format(), {a, batched}, {b, batched}};
  const Recording recording({a, b, bias});
  const Scaled left = op.round(a, op.left, /*is_left=*/true);
  const Scaled right = op.round(b, op.right, /*is_left=*/false);

  std::vector<int64_t> sizes = a.sizes().vec();
  sizes.back() = b.size(-1);
  const at::Tensor out = pooled_empty(sizes, a.options().dtype(at::kFloat));
  op.backend.matmul(left, right, dense_fp32(bias), op.left.matrices(out), /*accumulate=*/false);
  if (LayerWatch::active() && !batched) {
    LayerWatch::report({b, left, out});
    LayerWatch::report({a, right.t(), out});
  }
  return recording.finish(
      {out}, {b.requires_grad() ? left : Scaled{}, a.requires_grad() ? right : Scaled{}},
      std::bind_front(&MatrixProduct::backward, op),
      std::bind_front(&MatrixProduct::recorded_backward, op))[0];
}

}  // namespace mezzo::ops
