#include "ops/autograd.h"

#include <torch/csrc/autograd/custom_function.h>
#include <torch/csrc/autograd/graph_task.h>

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "core/buffer_pool.h"
#include "core/layer_watch.h"
#include "ops/recomputation.h"

namespace mezzo::ops {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

bool requires_grad(const at::Tensor& x) {
  return x.defined() && x.requires_grad();
}

// What outlives the forward pass, saved tensors aside.
struct Closure : torch::CustomClassHolder {
  std::vector<bool> differentiable;  // For each input.
  std::vector<at::Tensor> leaves;    // For each input: itself if it is a leaf, else undefined.
  std::function<void(BackwardPass&)> backward;
  std::function<void(BackwardPass&)> recorded_backward;
  std::vector<bool> as_integers;  // For each that is saved.
  SavedLater saved_later;
  decltype(BackwardPass::watch) watch;
};

// It holds addresses, since the inputs themselves must not outlive the forward pass.
decltype(BackwardPass::watch) gradient_watch(const std::vector<at::Tensor>& inputs) {
  GradientObserver observer = LayerWatch::gradient_observer();
  if (!observer) return nullptr;
  std::vector<const void*> addresses;
  addresses.reserve(inputs.size());
  for (const at::Tensor& input : inputs) {
    addresses.push_back(input.defined() ? input.const_data_ptr() : nullptr);
  }
  return [observer = std::move(observer), addresses](size_t weight, bool in_product,
                                                     const Scaled& grad) {
    observer(addresses[weight], in_product, grad);
  };
}

struct Results {
  std::vector<at::Tensor> outputs;
  std::vector<Scaled> saved;
  c10::intrusive_ptr<Closure> closure;
};

// A leaf's gradient, if adding to it in place does just what the engine would do with a new one:
// in a plain backward() rather than autograd::grad(), and with no hook waiting to see it.
at::Tensor accumulator_of(const at::Tensor& leaf) {
  if (!leaf.defined() || !torch::autograd::impl::hooks(leaf).empty() ||
      torch::autograd::impl::post_acc_grad_hooks(leaf)) {
    return {};
  }
  const auto* selection = torch::autograd::get_current_graph_task_exec_info();
  if (selection == nullptr || !selection->empty()) return {};
  const at::Tensor& grad = leaf.grad();
  const bool plain = grad.defined() && grad.layout() == at::kStrided && grad.is_contiguous() &&
                     grad.scalar_type() == wide_type(leaf.scalar_type());
  return plain ? grad : at::Tensor();
}

std::vector<torch::autograd::Edge> edges_of(const Closure& closure) {
  const auto node = torch::autograd::get_current_node();
  std::vector<torch::autograd::Edge> edges(closure.differentiable.size());
  for (size_t i = 0, edge = 0; i < edges.size(); ++i) {
    if (closure.differentiable[i]) edges[i] = node->next_edge(edge++);
  }
  return edges;
}

struct Op : torch::autograd::Function<Op> {
  static variable_list forward(AutogradContext* context, at::TensorList /*inputs*/,
                               Results* results) {
    variable_list saved;
    for (const Scaled& x : results->saved) {
      saved.insert(saved.end(), {x.data, x.scale, x.bounds, x.survey});
      results->closure->as_integers.push_back(x.as_integers);
    }
    context->save_for_backward(std::move(saved));
    context->saved_data["closure"] = at::IValue::make_capsule(results->closure);
    return std::move(results->outputs);
  }

  static variable_list backward(AutogradContext* context, const variable_list& output_grads) {
    const stock::Unserved unserved;
    const auto closure =
        c10::static_intrusive_pointer_cast<Closure>(context->saved_data["closure"].toCapsule());
    const bool is_recorded = c10::GradMode::is_enabled();
    if (is_recorded && !closure->recorded_backward) {
      fail(
          "Mezzo's layers and attention have no second derivatives; call backward without "
          "create_graph");
    }

    std::vector<bool> wanted;
    std::vector<at::Tensor> accumulators;
    for (size_t i = 0, edge = 0; i < closure->leaves.size(); ++i) {
      wanted.push_back(closure->differentiable[i] && context->needs_input_grad(edge++));
      accumulators.push_back(accumulator_of(closure->leaves[i]));
    }
    BackwardPass pass(std::move(wanted), std::move(accumulators));
    const variable_list saved = context->get_saved_variables();
    for (size_t i = 0; i < saved.size(); i += 4) {
      pass.saved.push_back(
          {saved[i], saved[i + 1], closure->as_integers[i / 4], saved[i + 2], saved[i + 3]});
    }
    if (closure->saved_later) pass.saved = closure->saved_later();
    for (const at::Tensor& grad : output_grads) pass.output_grads.push_back(grad.contiguous());
    pass.watch = closure->watch;
    if (is_recorded) pass.edges = edges_of(*closure);
    (is_recorded ? closure->recorded_backward : closure->backward)(pass);

    variable_list grads;
    for (size_t i = 0; i < closure->leaves.size(); ++i) {
      if (closure->differentiable[i]) grads.push_back(std::move(pass.input_grads()[i]));
    }
    grads.emplace_back();  // For `results`.
    return grads;
  }
};

}  // namespace

BackwardPass::BackwardPass(std::vector<bool> wanted, std::vector<at::Tensor> accumulators)
    : wanted_(std::move(wanted)),
      accumulators_(std::move(accumulators)),
      input_grads_(wanted_.size()) {}

void BackwardPass::set(size_t input, at::Tensor grad) {
  if (wants(input)) input_grads_[input] = std::move(grad);
}

void BackwardPass::add(size_t input, const at::Tensor& grad) {
  const at::Tensor& total = input_grads_[input];
  set(input, total.defined() ? total + grad : grad);
}

at::Tensor BackwardPass::gradient_so_far(size_t input) {
  if (input_grads_[input].defined()) return input_grads_[input];
  if (accumulators_[input].defined()) torch::autograd::impl::bump_version(accumulators_[input]);
  return accumulators_[input];
}

BackwardPass::Buffer BackwardPass::buffer(size_t input, at::IntArrayRef sizes) {
  if (const at::Tensor existing = gradient_so_far(input); existing.defined())
    return {existing, true};
  input_grads_[input] = pooled_empty(sizes, output_grads.front().options());
  return {input_grads_[input], false};
}

at::Tensor BackwardPass::rejoin(size_t input, const at::Tensor& values) const {
  at::Tensor joined = values.detach().clone();  // No view can be given another history.
  if (edges[input].is_valid()) torch::autograd::impl::set_gradient_edge(joined, edges[input]);
  return joined;
}

Recording::Recording(std::vector<at::Tensor> inputs)
    : inputs_(std::move(inputs)),
      active_(c10::GradMode::is_enabled() && std::ranges::any_of(inputs_, requires_grad)) {}

std::vector<at::Tensor> Recording::finish(
    std::vector<at::Tensor> outputs, std::vector<Scaled> saved,
    std::function<void(BackwardPass&)> backward,
    std::function<void(BackwardPass&)> recorded_backward) const {
  if (!active_) return outputs;
  Results results{std::move(outputs), std::move(saved), c10::make_intrusive<Closure>()};
  results.closure->backward = std::move(backward);
  results.closure->recorded_backward = std::move(recorded_backward);
  results.closure->saved_later = save_later(inputs_, results.saved);
  results.closure->watch = gradient_watch(inputs_);
  variable_list differentiable;
  for (const at::Tensor& input : inputs_) {
    results.closure->differentiable.push_back(requires_grad(input));
    results.closure->leaves.push_back(requires_grad(input) && input.is_leaf() ? input
                                                                              : at::Tensor());
    if (requires_grad(input)) differentiable.push_back(input);
  }
  const c10::AutoGradMode record(true);
  return Op::apply(at::TensorList(differentiable), &results);
}

}  // namespace mezzo::ops
