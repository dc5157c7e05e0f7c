#include "ops/dropout.h"

#include "ops/arguments.h"
#include "ops/autograd.h"
#include "ops/primitives.h"

namespace mezzo::ops {
namespace {

at::Tensor drop_rows(const at::Tensor& x, const DropoutMask& mask) {
  const Primitives& backend = primitives_for(x);
  const Recording recording({x});
  return recording.finish({backend.dropout(x, mask)}, {}, [&backend, mask](BackwardPass& pass) {
    pass.set(0, backend.dropout(pass.output_grads[0], mask));
  })[0];
}

}  // namespace

at::Tensor dropout(const at::Tensor& x, double rate) {
  const DropoutMask mask = draw_dropout_mask(rate);
  if (!mask.active()) return x;
  return with_leading_sizes(drop_rows(as_rows("dropout: input", x, x.size(-1)), mask), x);
}

}  // namespace mezzo::ops
