#include "ops/cross_entropy.h"

#include <ATen/ops/cross_entropy_loss.h>

#include "core/describe.h"
#include "core/fail.h"
#include "core/scaled.h"

namespace mezzo::ops {

Loss cross_entropy(const at::Tensor& logits, const at::Tensor& labels) {
  const int64_t classes = logits.size(1);
  if (!labels.defined() || labels.scalar_type() != at::kLong || labels.dim() != 1 ||
      labels.size(0) != logits.size(0)) {
    fail("labels must be an int64 tensor of shape [{}]; got {}", logits.size(0), describe(labels));
  }
  const at::Tensor counted = labels.masked_select(labels.ne(kIgnoredLabel));
  if (const at::Tensor bad = counted.masked_select(counted.lt(0) | counted.ge(classes));
      bad.numel() > 0) {
    fail("label {} is out of range: the model has classes 0 to {}, and {} means ignored",
         bad[0].item<int64_t>(), classes - 1, kIgnoredLabel);
  }
  return {at::cross_entropy_loss(logits.to(wide_type(logits.scalar_type())),
                                 labels.to(logits.device()), {}, at::Reduction::Sum, kIgnoredLabel),
          counted.numel()};
}

}  // namespace mezzo::ops
