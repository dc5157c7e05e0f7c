#include "ops/backend.h"

#include <atomic>

#include "ops/primitives.h"

namespace mezzo::ops {
namespace {

std::atomic<int> reference_requests = 0;

}  // namespace

bool uses_cpu_kernels(const at::Tensor& tensor) {
  return tensor.is_cpu() && tensor.scalar_type() != at::kDouble && reference_requests == 0;
}

const Primitives& primitives_for(const at::Tensor& tensor) {
  return uses_cpu_kernels(tensor) ? cpu_primitives() : reference_primitives();
}

ForceReference::ForceReference() {
  ++reference_requests;
}

ForceReference::~ForceReference() {
  --reference_requests;
}

}  // namespace mezzo::ops
