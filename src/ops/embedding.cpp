#include "ops/embedding.h"

#include <cstddef>
#include <cstring>

#include "base/describe.h"
#include "base/fail.h"
#include "core/layer_watch.h"
#include "kernels/cpu/threads.h"
#include "mezzo/core/device.h"
#include "ops/autograd.h"

namespace mezzo::ops {
namespace {

// On a CPU, zero_ reads each cache line that it overwrites, and memset does not.
void clear(const at::Tensor& dense) {
  if (!dense.is_cpu()) {
    dense.zero_();
    return;
  }
  auto* bytes = static_cast<std::byte*>(dense.mutable_data_ptr());
  kernels::Chunks(static_cast<int64_t>(dense.nbytes()), 1)
      .run([&](int64_t /*chunk*/, int64_t begin, int64_t end) {
        std::memset(bytes + begin, 0, end - begin);
      });
}

}  // namespace

at::Tensor embedding(std::string_view what, const at::Tensor& table, const at::Tensor& ids,
                     int64_t padding_id) {
  if (!ids.defined() || ids.dim() != 1 ||
      (ids.scalar_type() != at::kLong && ids.scalar_type() != at::kInt)) {
    fail("{} must be an integer tensor of shape [tokens]; got {}", what, describe(ids));
  }
  const int64_t entries = table.size(0);
  if (const at::Tensor bad = ids.masked_select(ids.lt(0) | ids.ge(entries)); bad.numel() > 0) {
    fail(
        "{} has the value {}, but the model's table has rows 0 to {}; use the tokenizer that "
        "belongs to the model",
        what, bad[0].item<int64_t>(), entries - 1);
  }
  const at::Tensor index = to_device(ids, table.device());

  // A packed batch has no padding, which spares a GPU two launches and a pass.
  if (padding_id >= 0 && ids.is_cpu() && !ids.eq(padding_id).any().item<bool>()) padding_id = -1;

  const Recording recording({table});
  const at::Tensor rows = table.index_select(0, index).to(wide_type(table.scalar_type()));
  LayerWatch::report({table, {}, rows});
  return recording.finish({rows}, {{index}}, [entries, padding_id](BackwardPass& pass) {
    const at::Tensor& used = pass.saved[0].data;
    const at::Tensor& grad = pass.output_grads[0];
    if (pass.watch) pass.watch(0, /*in_product=*/false, {grad});
    const auto [out, accumulate] = pass.buffer(0, {entries, grad.size(1)});
    if (!accumulate) clear(out);
    out.index_add_(0, used,
                   padding_id < 0 ? grad : grad.masked_fill(used.eq(padding_id).unsqueeze(1), 0));
  })[0];
}

}  // namespace mezzo::ops
