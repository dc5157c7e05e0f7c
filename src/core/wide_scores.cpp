#include "core/wide_scores.h"

#include <ATen/autocast_mode.h>
#include <ATen/ops/bmm.h>
#include <torch/library.h>

namespace mezzo {
namespace {

// LibTorch keeps this key for its own tests. It lies above autocast and autograd and no tensor
// carries it, so code outside a WideScores is unaffected. Autocast's own bmm is process-wide.
constexpr c10::DispatchKey kSpareKey = c10::DispatchKey::TESTING_ONLY_GenericMode;

at::Tensor widening_bmm(const at::Tensor& a, const at::Tensor& b) {
  const c10::impl::ExcludeDispatchKeyGuard below(kSpareKey);
  const at::Tensor product = at::bmm(a, b);
  const bool was_narrowed = c10::isReducedFloatingType(product.scalar_type()) &&
                            at::autocast::is_autocast_enabled(product.device().type());
  return was_narrowed ? product.to(at::kFloat) : product;
}

struct SpareKeyKernels {
  SpareKeyKernels() {
    others.fallback(torch::CppFunction::makeFallthrough());
    aten.impl("bmm", TORCH_FN(widening_bmm));
  }

  torch::Library others{torch::Library::IMPL, "_", kSpareKey, __FILE__, __LINE__};
  torch::Library aten{torch::Library::IMPL, "aten", kSpareKey, __FILE__, __LINE__};
};

}  // namespace

WideScores::WideScores() : include_(kSpareKey) {
  static const SpareKeyKernels kernels;
}

}  // namespace mezzo
