#include "amp/faults/layer_recorder.h"

#include <ATen/core/ivalue.h>
#include <torch/csrc/autograd/graph_task.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string_view>
#include <utility>

#include "kernels/lost_rows.h"

namespace mezzo::amp {
namespace {

struct RunningOp : at::ObserverContext {
  std::vector<at::Tensor> parameters;
  std::optional<double> input;
  int64_t reports_before = 0;
};

bool in_backward() {
  return torch::autograd::get_current_graph_task_id() >= 0;
}

bool is_matrix_product(std::string_view op) {
  constexpr std::array<std::string_view, 6> kProducts = {
      "aten::linear", "aten::matmul", "aten::mm", "aten::addmm", "aten::bmm", "aten::einsum"};
  return std::ranges::find(kProducts, op) != kProducts.end();
}

// The floating tensors among an operation's arguments.
std::vector<at::Tensor> floating_inputs(const at::RecordFunction& call) {
  std::vector<at::Tensor> tensors;
  for (const at::IValue& input : call.inputs()) {
    if (input.isTensor()) tensors.push_back(input.toTensor());
    if (!input.isTensorList()) continue;
    for (const at::IValue& item : input.toListRef()) tensors.push_back(item.toTensor());
  }
  std::erase_if(tensors,
                [](const at::Tensor& t) { return !t.defined() || !t.is_floating_point(); });
  return tensors;
}

// Among the rows that mark_if_lost would not take for zeros.
double spread_of(const at::Tensor& rows) {
  if (rows.numel() == 0) return 1;
  const at::Tensor sizes = rows.abs().amax(1).to(at::kCPU, at::kDouble);
  const at::Tensor usable = sizes.masked_select(sizes.ge(kernels::kLeastUsableFp16));
  return usable.numel() == 0 ? 1 : (usable.max() / usable.min()).item<double>();
}

}  // namespace

double largest_value(const at::Tensor& tensor) {
  if (!tensor.defined() || !tensor.is_floating_point() || tensor.layout() != at::kStrided ||
      tensor.numel() == 0) {
    return 0;
  }
  const at::DisableRecordFunctionGuard unobserved;
  const auto [lowest, highest] = tensor.detach().aminmax();  // Unlike abs(), it copies nothing.
  const auto largest = highest.maximum(-lowest).item<double>();
  return std::isnan(largest) ? std::numeric_limits<double>::infinity() : largest;
}

LayerRecorder::LayerRecorder(const LayerNames& names, std::vector<LayerUse>& uses,
                             Inspection inspection)
    : names_(names),
      uses_(uses),
      inspection_(std::move(inspection)),
      callback_(at::addThreadLocalCallback(at::RecordFunctionCallback(before_op, after_op)
                                               .needsInputs(true)
                                               .needsOutputs(true)
                                               .scopes({at::RecordScope::FUNCTION}))),
      watch_([this](const LayerCall& call) { record(call); }, inspection_.gradients) {}

LayerRecorder::~LayerRecorder() {
  at::removeCallback(callback_);
}

std::unique_ptr<at::ObserverContext> LayerRecorder::before_op(const at::RecordFunction& call) {
  LayerRecorder* self = thread_state.recorder;  // Null on a thread that inherited the callback.
  if (self == nullptr || self->inside_op_ || in_backward()) return nullptr;
  // empty_like(weight) and its kin return whatever the memory held.
  if (std::string_view(call.name()).find("empty") != std::string_view::npos) return nullptr;

  const std::vector<at::Tensor> inputs = floating_inputs(call);
  const auto is_parameter = [&](const at::Tensor& t) { return self->names_.is_parameter(t); };
  if (std::ranges::none_of(inputs, is_parameter)) return nullptr;

  auto op = std::make_unique<RunningOp>();
  for (const at::Tensor& input : inputs) {
    if (is_parameter(input)) {
      op->parameters.push_back(input);
    } else {
      op->input = std::max(op->input.value_or(0), largest_value(input));
    }
  }
  op->reports_before = self->reports_;
  self->inside_op_ = true;
  return op;
}

void LayerRecorder::after_op(const at::RecordFunction& call, at::ObserverContext* context) {
  if (context == nullptr) return;
  LayerRecorder& self = *thread_state.recorder;
  self.inside_op_ = false;
  if (call.outputs().empty() || !call.outputs().front().isTensor()) return;
  const at::Tensor& output = call.outputs().front().toTensor();
  if (!output.defined() || self.names_.is_parameter(output)) return;

  const auto& op = *static_cast<const RunningOp*>(context);
  if (self.reports_ != op.reports_before) return;
  const bool in_product = is_matrix_product(call.name());
  LayerUse use = self.measure(op.parameters.front(), in_product, output);
  use.op = call.name();
  use.input = op.input;
  if (self.inspection_.gradients && output.requires_grad()) {
    output.register_hook([observer = self.inspection_.gradients,
                          weight = LayerNames::address_of(op.parameters.front()), in_product](
                             const at::Tensor& grad) { observer(weight, in_product, {grad}); });
  }
  if (std::isinf(use.output)) {
    for (const at::Tensor& parameter : op.parameters) {
      use.weight = std::max(use.weight, largest_value(parameter));
    }
  }
  self.uses_.push_back(std::move(use));
}

LayerUse LayerRecorder::measure(const at::Tensor& parameter, bool in_product,
                                const at::Tensor& output) const {
  const at::DisableRecordFunctionGuard unobserved;
  const void* address = LayerNames::address_of(parameter);
  return {.layer = names_.describe(address, in_product),
          .name = names_.name(address, in_product),
          .output = largest_value(output),
          .sample = inspection_.sample ? inspection_.sample(output) : at::Tensor()};
}

void LayerRecorder::record(const LayerCall& call) {
  if (!names_.is_parameter(call.weight) || in_backward()) return;
  ++reports_;
  const at::DisableRecordFunctionGuard unobserved;
  const bool has_input = call.input.data.defined();
  const bool is_rounded_output = call.output.scalar_type() == at::kHalf;
  LayerUse use = measure(call.weight, has_input, call.output);
  use.is_plain_fp16 =
      is_rounded_output ||
      (has_input && call.input.data.scalar_type() == at::kHalf && !call.input.scale.defined());
  if (has_input) {
    const at::Tensor input = call.input.widen();
    use.input = largest_value(input);
    use.input_spread = spread_of(input);
  }
  if (std::isinf(use.output)) use.weight = largest_value(call.weight);

  if (is_rounded_output) {
    // No other precision shows it, so it is part of the call that made the output.
    const auto made = std::ranges::find(uses_.rbegin(), uses_.rend(), use.layer, &LayerUse::layer);
    if (made != uses_.rend()) {
      made->output = std::max(made->output, use.output);
      made->is_plain_fp16 = true;
      return;
    }
  }
  // The reference back end is made of ATen operations, which are no layers of their own.
  while (!uses_.empty() && !uses_.back().op.empty() && uses_.back().layer == use.layer) {
    uses_.pop_back();
  }
  uses_.push_back(std::move(use));
}

}  // namespace mezzo::amp
