#include "ops/backend.h"

#include "kernels/switches.h"
#include "kernels/trace.h"
#include "ops/accelerator.h"
#include "ops/cuda/platform.h"
#include "ops/primitives.h"

namespace mezzo::ops {

using kernels::switches;

bool uses_cpu_kernels(const at::Tensor& tensor) {
  return tensor.is_cpu() && tensor.scalar_type() != at::kDouble && switches.reference_requests == 0;
}

const Accelerator* accelerator() {
  if (const Accelerator* replaced = switches.accelerator) return replaced;
#if MEZZO_WITH_CUDA
  static const std::unique_ptr<Accelerator> own = cuda::make_accelerator(cuda::find_platform());
  return own.get();
#else
  return nullptr;
#endif
}

const Accelerator* accelerator_for(const at::Tensor& tensor) {
  if (tensor.is_cpu() || tensor.scalar_type() == at::kDouble || switches.reference_requests > 0) {
    return nullptr;
  }
  const Accelerator* found = accelerator();
  const bool takes = found != nullptr && !found->gpus().empty() &&
                     found->gpus().front().device.type() == tensor.device().type();
  return takes ? found : nullptr;
}

const Primitives& primitives_for(const at::Tensor& tensor) {
  if (const Accelerator* found = accelerator_for(tensor)) return *found;
  if (uses_cpu_kernels(tensor)) return cpu_primitives();
  // fp64 has no kernels to fall back from.
  if (tensor.scalar_type() != at::kDouble) kernels::Trace::record_fallback("layers");
  return reference_primitives();
}

UseAccelerator::UseAccelerator(const Accelerator& replacement)
    : outer_(switches.accelerator.exchange(&replacement)) {}

UseAccelerator::~UseAccelerator() {
  switches.accelerator = outer_;
}

ForceReference::ForceReference() {
  ++switches.reference_requests;
}

ForceReference::~ForceReference() {
  --switches.reference_requests;
}

SameDropout::SameDropout() {
  ++switches.same_dropout_requests;
}

SameDropout::~SameDropout() {
  --switches.same_dropout_requests;
}

bool SameDropout::active() {
  return switches.same_dropout_requests > 0;
}

}  // namespace mezzo::ops
