#include "ops/cuda/flash_attention.h"

#include <ATen/Context.h>
#include <ATen/ops/_flash_attention_backward.h>
#include <ATen/ops/_flash_attention_forward.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <tuple>
#include <vector>

#include "kernels/trace.h"
#include "mezzo/core/device.h"
#include "ops/backend.h"

namespace mezzo::ops::cuda {
namespace {

// Lends a device's generator a seed, and then puts it back as it was.
class BorrowedGenerator {
 public:
  BorrowedGenerator(at::Device device, uint64_t seed)
      : generator_(at::globalContext().defaultGenerator(device)) {
    const std::scoped_lock lock(generator_.mutex());
    state_ = generator_.get_state();
    generator_.set_current_seed(seed);
  }
  BorrowedGenerator(const BorrowedGenerator&) = delete;
  BorrowedGenerator& operator=(const BorrowedGenerator&) = delete;
  ~BorrowedGenerator() {
    const std::scoped_lock lock(generator_.mutex());
    generator_.set_state(state_);
  }

 private:
  at::Generator generator_;
  at::Tensor state_;
};

// A forward pass, with what the backward one needs. Tensors are [tokens, heads, head_dim].
class FlashPass {
 public:
  FlashPass(const AttentionOperands& operands, const AttentionLayout& layout)
      : layout_(layout),
        q_(by_head(operands.q)),
        k_(by_head(operands.k)),
        v_(by_head(operands.v)),
        query_offsets_(offsets_of(layout.queries)),
        key_offsets_(offsets_of(layout.keys)) {
    std::optional<BorrowedGenerator> seeded;
    if (layout.dropout.active()) seeded.emplace(q_.device(), layout.dropout.seed);
    std::tie(out_, log_sums_, random_state_, spare_, std::ignore) = at::_flash_attention_forward(
        q_, k_, v_, query_offsets_, key_offsets_, layout.queries.max_length(),
        layout.keys.max_length(), layout.dropout.rate, /*is_causal=*/false,
        /*return_debug_mask=*/false, layout.scale);
  }

  at::Tensor output() const { return as_floats(out_); }

  AttentionGradients backward(const Scaled& grad) const {
    const auto [q, k, v] = at::_flash_attention_backward(
        by_head(grad), q_, k_, v_, out_, log_sums_, query_offsets_, key_offsets_,
        layout_.queries.max_length(), layout_.keys.max_length(), layout_.dropout.rate,
        /*is_causal=*/false, random_state_, spare_, layout_.scale);
    return {as_floats(q), as_floats(k), as_floats(v)};
  }

 private:
  at::Tensor by_head(const Scaled& x) const { return x.data.unflatten(1, {layout_.heads, -1}); }

  static at::Tensor as_floats(const at::Tensor& x) {
    return x.flatten(1).to(at::kFloat).contiguous();
  }

  at::Tensor offsets_of(const Packing& packing) const {
    const std::vector<int32_t> offsets(packing.offsets().begin(), packing.offsets().end());
    return to_device(at::tensor(offsets, at::kInt), q_.device());
  }

  const AttentionLayout& layout_;
  at::Tensor q_;
  at::Tensor k_;
  at::Tensor v_;
  at::Tensor query_offsets_;
  at::Tensor key_offsets_;
  at::Tensor out_;
  at::Tensor log_sums_;
  at::Tensor random_state_;
  at::Tensor spare_;
};

// Sequences and heads are the second and third dimensions of its grid. Its backward pass also takes
// 128 spare rows of fp32 for each sequence, however short.
bool has_room_for(const AttentionLayout& layout, int64_t width) {
  constexpr int64_t kLongestGridSide = 65'535;
  constexpr int64_t kSpareRows = 128;
  constexpr int64_t kMostSpareValues = int64_t{1} << 28U;
  const int64_t sequences = layout.queries.sequences();
  return std::max(sequences, layout.heads) <= kLongestGridSide &&
         sequences * kSpareRows * width <= kMostSpareValues;
}

}  // namespace

// It spends a whole tile on a single query. Every GPU with bf16 can differentiate heads of up to
// 128 columns.
bool flash_takes(const AttentionOperands& operands, const AttentionLayout& layout) {
  if (layout.dropout.active() && SameDropout::active()) return false;
  const int64_t width = operands.q.data.size(1);
  const int64_t head_dim = width / layout.heads;
  const bool is_plain = !operands.bias.data.defined() && !operands.keep.defined() &&
                        !operands.relative.positions.data.defined() && !layout.band.is_bounded();
  return operands.q.data.scalar_type() == at::kBFloat16 && is_plain &&
         layout.queries.max_length() > 1 && head_dim % 8 == 0 && head_dim <= 128 &&
         has_room_for(layout, width);
}

at::Tensor flash_attention(const AttentionOperands& operands, const AttentionLayout& layout) {
  kernels::Trace::record({"attention", "flash"});
  return FlashPass(operands, layout).output();
}

// Runs forward again, since no back end keeps anything but the operands.
AttentionGradients flash_attention_backward(const Scaled& grad, const AttentionOperands& operands,
                                            const AttentionLayout& layout) {
  kernels::Trace::record({"attention_backward", "flash"});
  return FlashPass(operands, layout).backward(grad);
}

}  // namespace mezzo::ops::cuda
