#include "mezzo/nn/dropout.h"

#include "base/describe.h"
#include "base/fail.h"
#include "ops/dropout.h"

namespace mezzo {

at::Tensor dropout(const at::Tensor& input, double rate) {
  if (!input.defined() || input.dim() == 0) {
    fail("dropout: the input must be [..., width]; got {}", describe(input));
  }
  return ops::dropout(input, rate);
}

}  // namespace mezzo
