#include "ops/split.h"

#include <ATen/ops/cat.h>

#include <utility>

#include "base/fail.h"
#include "core/buffer_pool.h"
#include "ops/autograd.h"

namespace mezzo::ops {

std::vector<at::Tensor> split_columns(const at::Tensor& x, int64_t parts) {
  if (parts < 1 || x.size(-1) % parts != 0) {
    fail("cannot split a width of {} into {} equal parts", x.size(-1), parts);
  }
  const Recording recording({x});
  std::vector<at::Tensor> pieces = x.chunk(parts, -1);
  for (at::Tensor& piece : pieces) piece = pooled_empty(piece.sizes(), x.options()).copy_(piece);
  return recording.finish(std::move(pieces), {}, [sizes = x.sizes().vec()](BackwardPass& pass) {
    at::Tensor grad = pooled_empty(sizes, pass.output_grads.front().options());
    pass.set(0, at::cat_out(grad, pass.output_grads, -1));
  });
}

}  // namespace mezzo::ops
