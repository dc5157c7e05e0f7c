#include "amp/state_reader.h"

#include <ATen/ops/scalar_tensor.h>

#include "base/describe.h"
#include "base/fail.h"

namespace mezzo::amp {

at::Tensor StateReader::take(const std::string& name, at::IntArrayRef sizes, at::ScalarType dtype) {
  const auto entry = left_.extract(name);
  at::Tensor tensor = entry ? entry.mapped() : at::Tensor();
  if (!tensor.defined() || tensor.sizes() != sizes || tensor.scalar_type() != dtype) {
    fail("the saved state's '{}' must be {} {}; got {}. Load the state of the same model", name,
         c10::toString(dtype), describe(sizes), describe(tensor));
  }
  return tensor.detach().contiguous();
}

int64_t StateReader::take_count(const std::string& name) {
  const auto count = take(name, {}, at::kLong).item<int64_t>();
  if (count < 0) fail("the saved state's '{}' must be 0 or more, not {}", name, count);
  return count;
}

void StateReader::finish() const {
  if (left_.empty()) return;
  fail("the saved state's '{}' has no place here. Load it with the same model and optimizer",
       left_.begin()->first);
}

at::Tensor count_tensor(int64_t count) {
  return at::scalar_tensor(count, at::kLong);
}

}  // namespace mezzo::amp
