#include "amp/fault_finder.h"

#include <ATen/core/ivalue.h>
#include <ATen/record_function.h>

#include <algorithm>
#include <format>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "core/layer_watch.h"

namespace mezzo::amp {
namespace {

bool is_finite(const at::Tensor& tensor) {
  if (!tensor.defined() || !tensor.is_floating_point() || tensor.layout() != at::kStrided) {
    return true;
  }
  const at::DisableRecordFunctionGuard unobserved;
  return tensor.detach().isfinite().all().item<bool>();
}

bool holds_non_finite(const at::IValue& value) {
  return value.isTensor() && !is_finite(value.toTensor());
}

// Observes the layers that run on this thread. Mezzo's report themselves; a stock one shows as an
// ATen operation that takes a parameter.
class LayerObserver {
 public:
  LayerObserver(const MasterWeights& masters, std::optional<LayerFault>& fault)
      : fault_(fault),
        outer_(std::exchange(current, this)),
        callback_(at::addThreadLocalCallback(at::RecordFunctionCallback(before_op, after_op)
                                                 .needsInputs(true)
                                                 .needsOutputs(true)
                                                 .scopes({at::RecordScope::FUNCTION}))),
        watch_([this](const LayerCall& call) {
          if (const std::string* layer = layer_of(call.weight)) inspect(*layer, false, call.output);
        }) {
    for (const auto& [name, value] : masters.parameters()) {
      layers_.emplace(value.unsafeGetTensorImpl(), name.substr(0, name.rfind('.')));
    }
  }
  LayerObserver(const LayerObserver&) = delete;
  LayerObserver& operator=(const LayerObserver&) = delete;
  ~LayerObserver() {
    at::removeCallback(callback_);
    current = outer_;
  }

 private:
  struct Op : at::ObserverContext {
    const std::string* layer = nullptr;
    bool input_at_fault = false;
  };

  static std::unique_ptr<at::ObserverContext> before_op(const at::RecordFunction& call) {
    // empty_like(weight) and its kin return whatever the memory held.
    if (current->fault_ || std::string_view(call.name()).find("empty") != std::string_view::npos) {
      return nullptr;
    }
    for (const at::IValue& input : call.inputs()) {
      if (const std::string* layer =
              input.isTensor() ? current->layer_of(input.toTensor()) : nullptr) {
        auto op = std::make_unique<Op>();
        op->layer = layer;
        op->input_at_fault = std::ranges::any_of(call.inputs(), holds_non_finite);
        return op;
      }
    }
    return nullptr;
  }

  static void after_op(const at::RecordFunction& call, at::ObserverContext* context) {
    if (context == nullptr || call.outputs().empty() || !call.outputs().front().isTensor()) return;
    const auto* op = static_cast<const Op*>(context);
    current->inspect(*op->layer, op->input_at_fault, call.outputs().front().toTensor());
  }

  // The layer that owns a parameter or a view of one; null for any other tensor.
  const std::string* layer_of(const at::Tensor& tensor) const {
    if (!tensor.defined()) return nullptr;
    auto found = layers_.find(tensor.unsafeGetTensorImpl());
    if (found == layers_.end() && tensor.is_view()) {
      found = layers_.find(tensor._base().unsafeGetTensorImpl());
    }
    return found == layers_.end() ? nullptr : &found->second;
  }

  void inspect(const std::string& layer, bool input_at_fault, const at::Tensor& output) {
    if (fault_ || is_finite(output)) return;
    fault_ = LayerFault{layer, input_at_fault, output.scalar_type() == at::kHalf};
  }

  // RecordFunction's callbacks are plain function pointers.
  static inline thread_local LayerObserver* current = nullptr;

  std::unordered_map<const c10::TensorImpl*, std::string> layers_;
  std::optional<LayerFault>& fault_;
  LayerObserver* outer_;
  at::CallbackHandle callback_;
  LayerWatch watch_;
};

std::string_view remedy(const std::optional<LayerFault>& fault, Precision precision,
                        bool range_scaling) {
  if (precision != Precision::fp16) {
    return "Check the inputs and the loss function, or try a lower learning rate";
  }
  if (!range_scaling) return "fp16 ends at 65504: turn range_scaling on, or use bf16";
  if (fault && fault->output_is_fp16 && !fault->input_at_fault) {
    return "fp16 ends at 65504 and stock layers get no range scaling: use mezzo::Linear there, or "
           "bf16";
  }
  return "Check the inputs and the loss function, or try a lower learning rate or bf16";
}

}  // namespace

std::optional<std::string> explain_parameters(const MasterWeights& masters) {
  for (const auto& [name, value] : masters.parameters()) {
    if (!is_finite(value)) {
      return std::format(
          "Parameter '{}' is not finite. Check the weights that were loaded, or try a lower "
          "learning rate",
          name);
    }
  }
  return std::nullopt;
}

Loss FaultFinder::watch(const MasterWeights& masters, const std::function<Loss()>& forward) {
  watched_ = true;
  const LayerObserver observer(masters, fault_);
  return forward();
}

std::string FaultFinder::explain(const MasterWeights& masters, Precision precision,
                                 bool range_scaling) const {
  if (std::optional<std::string> parameter = explain_parameters(masters))
    return *std::move(parameter);
  std::string place = "Naming the layer takes one more step";
  if (fault_) {
    place = std::format("The first non-finite value is in the {} of layer '{}'",
                        fault_->input_at_fault ? "input" : "output", fault_->layer);
  } else if (watched_) {
    place = "Every layer's output is finite, so the fault lies after the last one";
  }
  return std::format("{}. {}", place, remedy(fault_, precision, range_scaling));
}

}  // namespace mezzo::amp
