#include "ops/rotate.h"

#include "base/describe.h"
#include "base/fail.h"
#include "mezzo/core/device.h"
#include "ops/arguments.h"
#include "ops/autograd.h"
#include "ops/primitives.h"

namespace mezzo::ops {

at::Tensor rotate(const at::Tensor& x, const at::Tensor& turns) {
  if (!x.defined() || x.dim() != 2 || x.size(0) != turns.size(0) ||
      x.size(1) % turns.size(1) != 0) {
    fail("Rotary: the input must be [{}, heads * {}]; got {}", turns.size(0), turns.size(1),
         describe(x));
  }
  const at::Tensor rows = as_rows("Rotary: input", x, x.size(1));
  const at::Tensor own = to_device(turns.to(rows.scalar_type()), x.device());
  const Primitives& backend = primitives_for(rows);
  const Recording recording({rows});
  return recording.finish({backend.rotate(rows, own, 1)}, {{own}}, [&backend](BackwardPass& pass) {
    pass.set(0, backend.rotate(pass.output_grads[0], pass.saved[0].data, -1));
  })[0];
}

}  // namespace mezzo::ops
