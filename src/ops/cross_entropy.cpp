#include "mezzo/nn/cross_entropy.h"

#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/scalar_tensor.h>

#include <algorithm>

#include "base/describe.h"
#include "base/fail.h"
#include "core/buffer_pool.h"
#include "core/compute_scope.h"
#include "core/layer_watch.h"
#include "core/times.h"
#include "kernels/operand.h"
#include "mezzo/core/device.h"
#include "ops/affine_inputs.h"

namespace mezzo::ops {
namespace {

// 64 MB of logits, but enough rows to pay for reading the weight.
constexpr int64_t kChunkLogits = int64_t{1} << 24U;
constexpr int64_t kMinChunkRows = 128;

// The labels that are not ignored.
at::Tensor counted_labels(const at::Tensor& labels, int64_t rows, int64_t classes) {
  if (!labels.defined() || labels.scalar_type() != at::kLong || labels.dim() != 1 ||
      labels.size(0) != rows) {
    fail("labels must be an int64 tensor of shape [{}]; got {}", rows, describe(labels));
  }
  at::Tensor counted = labels.masked_select(labels.ne(kIgnoredLabel));
  if (const at::Tensor bad = counted.masked_select(counted.lt(0) | counted.ge(classes));
      bad.numel() > 0) {
    fail("label {} is out of range: the model has classes 0 to {}, and {} means ignored",
         bad[0].item<int64_t>(), classes - 1, kIgnoredLabel);
  }
  return counted;
}

// Room for softmax - one-hot, which is at most 1. It is written before the loss scale is known, so
// plain fp16 gets a scale too, until backward.
Scaled allocate_errors(const Scaled& x, int64_t classes) {
  const at::TensorOptions options = x.data.options();
  return {pooled_empty({x.data.size(0), classes}, options),
          x.data.scalar_type() == at::kHalf
              ? at::scalar_tensor(kernels::range_scale(1), options.dtype(at::kFloat))
              : at::Tensor()};
}

// Saved: x, the weight, the errors.
void linear_cross_entropy_backward(const Primitives& backend, Format format, BackwardPass& pass) {
  const Scaled& errors = pass.saved[2];
  const at::Tensor& upstream = pass.output_grads[0];
  const at::Tensor factor = errors.scale.defined() ? upstream * errors.scale : upstream;
  // A product folds in any scale, power of two or not, which spares a pass over the errors.
  const Scaled grad =
      format.range_scaled ? Scaled{errors.data, factor} : Scaled{times(errors.data, factor)};
  add_weight_gradient(backend, pass, 0, grad, pass.saved[0]);
  add_input_gradient(backend, pass, grad, pass.saved[1]);
  if (pass.wants(AffineInputs::bias_index(0))) {
    const Scaled ones{grad.data.new_ones({1, grad.data.size(0)})};
    pass.set(AffineInputs::bias_index(0), product(backend, ones, grad).squeeze(0));
  }
}

at::Tensor summed_losses(const at::Tensor& rows, const Affine& layer, const at::Tensor& labels) {
  AffineInputs inputs("cross_entropy: input", rows, layer);
  const int64_t classes = inputs.add(layer, rows.size(1));
  const Primitives& backend = primitives_for(rows);
  const Format format = compute_format(rows);

  const Recording recording(inputs.tensors());
  const Scaled x = round_input(backend, inputs.x(), format);
  const Scaled weight = inputs.rounded_weight(0, format);
  const Scaled errors = recording.active() ? allocate_errors(x, classes) : Scaled{};
  const at::Tensor total = inputs.x().new_zeros({});
  const int64_t step = std::max(kChunkLogits / classes, kMinChunkRows);
  for (int64_t row = 0; row < rows.size(0); row += step) {
    const int64_t end = row + step;
    const at::Tensor logits = product(backend, x.rows(row, end), weight.t(), inputs.bias(0));
    LayerWatch::report({layer.weight, x, logits});
    total.add_(
        backend.cross_entropy(logits, labels.slice(0, row, end), errors.rows(row, end)).sum());
  }
  return recording.finish({total}, {x, weight, errors}, [&backend, format](BackwardPass& pass) {
    linear_cross_entropy_backward(backend, format, pass);
  })[0];
}

void require_matrix(std::string_view what, const at::Tensor& x) {
  if (!x.defined() || x.dim() != 2) {
    fail("cross_entropy: the {} must have two axes; got {}", what, describe(x));
  }
}

}  // namespace
}  // namespace mezzo::ops

namespace mezzo {

Loss cross_entropy(const at::Tensor& logits, const at::Tensor& labels,
                   const CrossEntropyOptions& options) {
  ops::require_matrix("logits", logits);
  const int64_t count = ops::counted_labels(labels, logits.size(0), logits.size(1)).numel();
  if (!(options.label_smoothing >= 0) || options.label_smoothing > 1) {
    fail("label_smoothing must be from 0 to 1, not {}", options.label_smoothing);
  }
  const at::Tensor wide = logits.to(wide_type(logits.scalar_type()));
  const at::Tensor targets = to_device(labels, logits.device());
  const auto losses = [&](at::Reduction::Reduction reduction) {
    return at::cross_entropy_loss(wide, targets, {}, reduction, kIgnoredLabel,
                                  options.label_smoothing);
  };
  const at::Tensor& weights = options.class_weights;
  if (!weights.defined()) return {losses(at::Reduction::Sum), count};
  if (weights.dim() != 1 || weights.size(0) != logits.size(1) ||
      !(weights.isfinite() & weights.ge(0)).all().item<bool>()) {
    fail("class_weights must be [{}], finite and not negative; got {}", logits.size(1),
         describe(weights));
  }
  // LibTorch weighs the smoothed share by the classes that get it, which pulls every row toward a
  // heavy one.
  const at::Tensor by_row = to_device(weights.to(wide.scalar_type()), logits.device())
                                .index_select(0, targets.clamp_min(0));
  return {(losses(at::Reduction::None) * by_row).sum(), count};
}

Loss linear_cross_entropy(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                          const at::Tensor& labels) {
  ops::require_matrix("input", x);
  ops::require_matrix("weight", weight);
  const at::Tensor counted = ops::counted_labels(labels, x.size(0), weight.size(0));
  const at::Tensor rows =
      counted.numel() == x.size(0)
          ? x
          : x.index_select(0, to_device(labels.ne(kIgnoredLabel).nonzero().squeeze(1), x.device()));
  return {ops::summed_losses(rows, {weight, bias}, to_device(counted, x.device())),
          counted.numel()};
}

}  // namespace mezzo
