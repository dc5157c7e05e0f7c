#include "ops/stock/serving.h"

#include <ATen/autocast_mode.h>
#include <c10/core/AutogradState.h>
#include <c10/core/InferenceMode.h>
#include <torch/csrc/autograd/graph_task.h>

#include <algorithm>
#include <atomic>
#include <string_view>

#include "core/layer_watch.h"
#include "mezzo/core/log.h"
#include "ops/backend.h"

namespace mezzo::ops::stock {
namespace {

// These wrap or record each operation. They would miss what a kernel writes through a pointer.
constexpr c10::DispatchKeySet kTransforms({c10::DispatchKey::Python, c10::DispatchKey::Tracer,
                                           c10::DispatchKey::Functionalize,
                                           c10::DispatchKey::FuncTorchDynamicLayerFrontMode,
                                           c10::DispatchKey::Batched});

class WarningOnce {
 public:
  constexpr explicit WarningOnce(std::string_view text) : text_(text) {}

  void give() {
    if (!given_.exchange(true)) log(LogLevel::warning, text_);
  }

 private:
  std::string_view text_;
  std::atomic<bool> given_ = false;
};

// An fp32 scope changes nothing. But a check compares it with the others layer by layer, and needs
// the same layers and dropout masks from all.
bool has_work(const ComputeScope& scope) {
  return scope.format.is_narrow() || LayerWatch::active() || SameDropout::active();
}

bool is_plain(const at::Tensor& x) {
  const c10::DispatchKeySet keys = x.key_set() | c10::impl::tls_local_dispatch_key_set().included_;
  return !keys.has_any(kTransforms) && x.layout() == at::kStrided && !x.is_nested() &&
         x.has_storage() && !x._is_zerotensor() && !x.is_neg() && !x._fw_grad(0).defined();
}

bool has_roundable_type(const at::Tensor& x) {
  const at::ScalarType type = x.scalar_type();
  return type == at::kFloat || type == at::kHalf || type == at::kBFloat16;
}

bool is_trainable_fp16(const at::Tensor& x) {
  if (x.scalar_type() != at::kHalf || !c10::GradMode::is_enabled()) return false;
  const at::TensorBase& whole = x.is_view() ? x._base() : x;
  return whole.requires_grad() && whole.is_leaf();
}

}  // namespace

Surroundings surroundings() {
  at::autocast::increment_nesting();  // LibTorch has no other way to read it.
  // Only a Python Function and inference mode turn forward-mode gradients off.
  return {.backward_pass = torch::autograd::get_current_graph_task_id(),
          .stock_autocast_depth = at::autocast::decrement_nesting(),
          .in_python_function = !c10::AutogradState::get_tls_state().get_fw_grad_mode() &&
                                !c10::InferenceMode::is_enabled()};
}

const ComputeScope* governing_scope() {
  const ComputeScope* scope = thread_state.scope;
  return scope != nullptr && scope->opened_in == surroundings() ? scope : nullptr;
}

bool is_served(std::initializer_list<std::reference_wrapper<const at::Tensor>> operands) {
  static WarningOnce stock_autocast(
      "PyTorch's own autocast was turned on inside a Mezzo scope, so the products in it get no "
      "range scaling. Turn it off, or open the scope inside it");
  static WarningOnce transformed(
      "a product is traced, compiled or transformed, or has a sparse, nested or subclassed "
      "operand. Mezzo leaves all such products to PyTorch, in their operands' own types");
  static WarningOnce narrow_master(
      "a trainable tensor is fp16, so its gradient and its updates are rounded to fp16, and small "
      "ones are lost. Keep the weights in fp32");

  if (thread_state.scope == nullptr || !has_work(*thread_state.scope)) return false;
  const at::Device device = operands.begin()->get().device();
  if (at::autocast::is_autocast_available(device.type()) &&
      at::autocast::is_autocast_enabled(device.type())) {
    stock_autocast.give();
    return false;
  }
  if (governing_scope() == nullptr || device.is_meta()) return false;
  return std::ranges::all_of(operands, [&](const at::Tensor& x) {
    if (!x.defined()) return true;
    if (!has_roundable_type(x) || x.device() != device) return false;
    if (!is_plain(x)) {
      transformed.give();
      return false;
    }
    if (is_trainable_fp16(x)) narrow_master.give();
    return x.numel() > 0;
  });
}

}  // namespace mezzo::ops::stock
