#include "amp/gradients/gradient_exchange.h"

#include <ATen/ops/mul.h>
#include <ATen/ops/scalar_tensor.h>
#include <c10/core/GradMode.h>
#include <c10/util/ScopeExit.h>
#include <torch/csrc/autograd/graph_task.h>
#include <torch/csrc/autograd/utils/lambda_post_hook.h>
#include <torch/nn/module.h>

#include <algorithm>
#include <cstdint>
#include <format>
#include <functional>
#include <ranges>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>

#include "amp/gradients/graph_leaves.h"
#include "base/describe.h"
#include "base/fail.h"
#include "core/buffer_pool.h"

namespace mezzo::amp {
namespace {

// 24 MB: few enough messages to hide their latency, and the first leaves early in backward.
constexpr int64_t kBucketElements = 6'000'000;

// Throws unless every process has these same lines. Only the first one's are sent around.
void require_same_everywhere(const std::vector<std::string>& own, const Processes& processes) {
  const std::vector<std::string> first =
      processes.gather(processes.rank() == 0 ? own : std::vector<std::string>());
  std::vector<std::string> complaints;
  if (const auto [mine, theirs] = std::ranges::mismatch(own, first);
      mine != own.end() || theirs != first.end()) {
    complaints.push_back(std::format("rank {} has {} where rank 0 has {}", processes.rank(),
                                     mine != own.end() ? *mine : "nothing",
                                     theirs != first.end() ? *theirs : "nothing"));
  }
  complaints = processes.gather(std::move(complaints));
  if (!complaints.empty()) fail("every process needs the same module, but {}", complaints.front());
}

}  // namespace

void share_first_module(const MasterWeights& masters, const Processes& processes) {
  std::vector<at::Tensor> tensors;
  std::vector<std::string> descriptions;
  const auto add = [&](const std::string& name, const at::Tensor& tensor) {
    if (!tensor.defined() || tensor.layout() != at::kStrided) return;
    tensors.push_back(tensor.detach());
    descriptions.push_back(
        std::format("{}'{}', {}", tensor.requires_grad() ? "" : "frozen ", name, describe(tensor)));
  };
  for (const auto& [name, value] : masters.parameters()) add(name, value);
  for (const auto& buffer : masters.module().named_buffers()) add(buffer.key(), buffer.value());
  require_same_everywhere(descriptions, processes);

  for (const at::Tensor& tensor : tensors) {
    const at::Tensor dense = tensor.contiguous();
    processes.communicator()->broadcast(dense, 0);
    if (!dense.is_same(tensor)) tensor.copy_(dense);
  }
}

GradientExchange::GradientExchange(const MasterWeights& masters, Processes processes, double factor)
    : processes_(std::move(processes)), factor_(factor) {
  for (const MasterWeights::Parameter& master : std::views::reverse(masters.parameters())) {
    if (!master.value.requires_grad()) continue;
    const bool fits = !buckets_.empty() &&
                      buckets_.back().elements + master.value.numel() <= kBucketElements &&
                      slots_.back().master->value.device() == master.value.device();
    if (!fits) buckets_.push_back({.first_slot = slots_.size()});
    slots_.push_back({&master, buckets_.size() - 1});
    buckets_.back().end_slot = slots_.size();
    buckets_.back().elements += master.value.numel();
  }
}

void GradientExchange::send_during(const at::Tensor& loss, const std::function<void()>& backward) {
  using torch::autograd::variable_list;
  // Autograd has a thread for each device. Their hooks would race, and use each other's streams.
  const auto device_of = [](const Slot& slot) { return slot.master->value.device(); };
  if (std::ranges::adjacent_find(slots_, std::not_equal_to(), device_of) != slots_.end()) {
    backward();
    return;
  }

  std::unordered_map<const c10::TensorImpl*, size_t> bucket_of;
  for (const Slot& slot : slots_) bucket_of[slot.master->value.unsafeGetTensorImpl()] = slot.bucket;

  // Gradient caching runs passes of its own inside this one, and those complete nothing.
  int own_pass = -1;
  const auto on_start = loss.register_hook(
      [&](const at::Tensor& /*grad*/) { own_pass = torch::autograd::get_current_graph_task_id(); });
  std::vector<std::pair<torch::autograd::Node*, uintptr_t>> hooks;
  const auto unhook = c10::make_scope_exit([&] {
    loss.remove_hook(on_start);
    for (const auto& [node, key] : hooks) node->del_post_hook(key);
  });

  // A master that this loss does not reach holds up no bucket.
  for (torch::autograd::AccumulateGrad* leaf : leaves_of(loss)) {
    const auto found = bucket_of.find(leaf->variable.unsafeGetTensorImpl());
    if (found == bucket_of.end()) continue;
    Bucket& bucket = buckets_[found->second];
    ++bucket.awaited;
    const auto on_complete = [&](const variable_list& outputs, const variable_list& /*inputs*/) {
      if (torch::autograd::get_current_graph_task_id() == own_pass) {
        --bucket.awaited;
        send_complete_buckets();
      }
      return outputs;
    };
    hooks.emplace_back(
        leaf,
        leaf->add_post_hook(std::make_unique<torch::autograd::utils::LambdaPostHook>(on_complete)));
  }
  backward();
}

void GradientExchange::finish() {
  for (; sent_ < buckets_.size(); ++sent_) send(buckets_[sent_]);
  for (; arrived_ < buckets_.size(); ++arrived_) buckets_[arrived_].sum->wait();

  std::vector<double> reached;
  for (const Slot& slot : slots_) {
    if (slot.master->value.grad().defined()) {
      fail(
          "'{}' got more gradient after it was sent to the other processes, from a backward pass "
          "inside this one. Leave `last` unset",
          slot.master->name);
    }
    reached.push_back(slot.had_gradient ? 1 : 0);
  }
  reached = processes_.sum(std::move(reached));
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (reached[i] > 0) slots_[i].master->value.mutable_grad() = slots_[i].sum;
  }
}

// Each gradient is freed as it is copied in, so the exchange needs one bucket's memory.
void GradientExchange::send(Bucket& bucket) {
  const c10::NoGradGuard no_grad;
  const auto slots = std::span(slots_).first(bucket.end_slot).subspan(bucket.first_slot);
  const at::Tensor flat = pooled_empty({bucket.elements}, slots.front().master->value.options());
  int64_t start = 0;
  for (Slot& slot : slots) {
    const at::Tensor& weight = slot.master->value;
    slot.sum = flat.narrow(0, start, weight.numel()).view(weight.sizes());
    start += weight.numel();
    const at::Tensor grad = std::exchange(weight.mutable_grad(), at::Tensor());
    slot.had_gradient = grad.defined();
    if (slot.had_gradient) {
      at::mul_out(slot.sum, grad.to_dense(), at::scalar_tensor(factor_, at::kFloat));
    } else {
      slot.sum.zero_();
    }
  }
  bucket.sum = processes_.communicator()->start_sum(flat);
}

void GradientExchange::send_complete_buckets() {
  for (; sent_ < buckets_.size() && buckets_[sent_].awaited == 0; ++sent_) send(buckets_[sent_]);
  // MPI moves a message only while it is being called.
  while (arrived_ < sent_ && buckets_[arrived_].sum->poll()) ++arrived_;
}

}  // namespace mezzo::amp
