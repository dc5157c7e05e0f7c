#include "mezzo/core/autocast.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include "core/compute_scope.h"
#include "ops/stock/kernels.h"
#include "ops/stock/key.h"
#include "ops/stock/serving.h"

namespace mezzo {
namespace ops::stock {
namespace {

// Every other operation runs as it would outside, with whatever products it is made of. A write
// through `.data`, or by a fused optimizer, changes no version, so the copies learn of it here.
void pass_on(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
  const std::vector<c10::Argument>& formal = op.schema().arguments();
  const at::ArrayRef<at::IValue> actual = torch::jit::last(*stack, formal.size());
  for (size_t i = 0; i < formal.size(); ++i) {
    if (formal[i].alias_info() == nullptr || !formal[i].alias_info()->isWrite()) continue;
    if (actual[i].isTensor()) forget_copies_of(actual[i].toTensor());
    if (!actual[i].isTensorList()) continue;
    for (const at::IValue& item : actual[i].toListRef()) forget_copies_of(item.toTensor());
  }
  const c10::impl::ExcludeDispatchKeyGuard below(kKey);
  op.redispatchBoxed(keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, kKey), stack);
}

struct Registration {
  Registration() {
    others.fallback(torch::CppFunction::makeFromBoxedFunction<&pass_on>());
    aten.impl("linear", TORCH_FN(stock::linear));
    aten.impl("matmul", TORCH_FN(stock::matmul));
    aten.impl("mm", TORCH_FN(stock::mm));
    aten.impl("bmm", TORCH_FN(stock::bmm));
    aten.impl("addmm", TORCH_FN(stock::addmm));
    aten.impl("baddbmm", TORCH_FN(stock::baddbmm));
    aten.impl("scaled_dot_product_attention", TORCH_FN(stock::scaled_dot_product_attention));
    aten.impl("_native_multi_head_attention", TORCH_FN(native_multi_head_attention));
    aten.impl("_transformer_encoder_layer_fwd", TORCH_FN(transformer_encoder_layer_fwd));
    aten.impl("dropout", TORCH_FN(stock::dropout));
    aten.impl("relu", TORCH_FN(stock::relu));
    // LibTorch spells these out in the products above.
    for (const char* name : {"einsum", "tensordot", "linalg_matmul"}) {
      aten.impl(name, torch::CppFunction::makeFallthrough());
    }
  }

  torch::Library others{torch::Library::IMPL, "_", kKey, __FILE__, __LINE__};
  torch::Library aten{torch::Library::IMPL, "aten", kKey, __FILE__, __LINE__};
};

// Turns the key on, even inside an op's backward pass, and LibTorch's autocast off.
class Routing {
 public:
  Routing() {
    // Never destroyed: a scope may be open while the program exits.
    [[maybe_unused]] static const auto* const registration = new Registration;
    c10::impl::tls_set_dispatch_key_excluded(kKey, false);
  }
  Routing(const Routing&) = delete;
  Routing& operator=(const Routing&) = delete;
  ~Routing() { c10::impl::tls_set_dispatch_key_excluded(kKey, was_excluded_); }

 private:
  bool was_excluded_ = c10::impl::tls_is_dispatch_key_excluded(kKey);
  c10::impl::IncludeDispatchKeyGuard included_{kKey};
  c10::impl::ExcludeDispatchKeyGuard no_stock_autocast_{c10::autocast_dispatch_keyset};
};

}  // namespace
}  // namespace ops::stock

struct Autocast::State {
  explicit State(Format format) : scope{format, ops::stock::surroundings()} {}

  ComputeScope scope;
  ops::stock::Routing routing;
};

Autocast::Autocast(Precision precision, bool range_scaling)
    : state_(std::make_unique<State>(format_of(precision, range_scaling))) {}

Autocast::~Autocast() = default;

std::optional<Autocast::Settings> Autocast::current() {
  const ComputeScope* scope = ops::stock::governing_scope();
  if (scope == nullptr) return std::nullopt;
  const Precision precision = precision_of(scope->format);
  return Settings{precision, scope->format.range_scaled || precision != Precision::fp16};
}

}  // namespace mezzo
