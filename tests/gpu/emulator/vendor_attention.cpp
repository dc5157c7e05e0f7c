// LibTorch's two attention kernels for the emulated device. They refuse what the real ones refuse,
// and round where those round: probabilities, the scores' gradient and every result, with no scale.
// Dropout is drawn from the device's generator, and repeated from the returned state.

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>
#include <torch/library.h>

#include <cmath>
#include <vector>

#include "gpu/emulator/meter.h"

namespace mezzo::emulator {
namespace {

// Straight from memory: a GPU would not wait for this.
at::Tensor peek(const at::Tensor& x) {
  TORCH_CHECK(!x.is_cpu(), "attention was given a tensor of the CPU");
  return at::from_blob(x.data_ptr(), x.sizes(), x.strides(), x.scalar_type());
}

at::Tensor operand(const c10::IValue& argument, int64_t dims) {
  const at::Tensor x = peek(argument.toTensor());
  TORCH_CHECK(x.dim() == dims && x.element_size() == 2 && x.stride(-1) == 1);
  TORCH_CHECK(reinterpret_cast<uintptr_t>(x.data_ptr()) % 16 == 0, "not correctly aligned");
  for (int64_t axis = 0; axis < dims - 1; ++axis) {
    TORCH_CHECK(x.size(axis) == 1 || x.stride(axis) % 8 == 0, "not correctly aligned");
  }
  return x;
}

int64_t draw_seed(const at::Tensor& like, double rate) {
  at::Generator generator = at::globalContext().defaultGenerator(like.device());
  return rate > 0 ? generator.get<at::CPUGeneratorImpl>()->random() : 0;
}

at::Tensor stored_seed(const at::Tensor& like, int64_t seed) {
  at::Tensor state = like.new_empty({}, at::kLong);
  peek(state).fill_(seed);
  return state;
}

// One sequence. Operands are [tokens, heads, head_dim], and scores [heads, queries, keys].
struct StandIn {
  static at::Tensor by_head(const at::Tensor& x) { return x.to(at::kFloat).transpose(0, 1); }
  at::Tensor rounded(const at::Tensor& x) const { return x.to(q.scalar_type()).to(at::kFloat); }

  at::Tensor scores() const {
    at::Tensor all = by_head(q).matmul(by_head(k).mT()) * scale;
    if (bias.defined()) all += bias;
    return all.masked_fill(hidden, -INFINITY);
  }

  at::Tensor kept() const {
    return at::rand({q.size(1), q.size(0), k.size(0)}, at::detail::createCPUGenerator(seed))
        .ge(rate);
  }

  // FlashAttention applies dropout's gain and the scale to its results, and the other kernel to
  // what it multiplies.
  double early_gain() const { return is_flash ? 1 : 1 / (1 - rate); }
  double late_gain() const { return is_flash ? 1 / (1 - rate) : 1; }

  void forward(const at::Tensor& out, const at::Tensor& log_sums) const {
    const at::Tensor all = scores();
    at::Tensor largest = all.amax(2, true);
    largest.masked_fill_(largest.eq(-INFINITY), 0);
    const at::Tensor weights = (all - largest).exp();
    at::Tensor total = weights.sum(2, true);
    total.masked_fill_(total.eq(0), 1);
    const at::Tensor sums = rounded(rounded(weights) * kept() * early_gain()).matmul(by_head(v));
    out.copy_((sums * late_gain() / total).transpose(0, 1));
    log_sums.copy_((largest + total.log()).squeeze(2));
  }

  // Returns the scores' gradient.
  at::Tensor backward(const at::Tensor& grad, const at::Tensor& out, const at::Tensor& log_sums,
                      const std::array<at::Tensor, 3>& grads) const {
    at::Tensor weights = (scores() - log_sums.unsqueeze(2)).exp();
    if (!is_flash) weights = rounded(weights);
    const at::Tensor mask = kept() * early_gain();
    const at::Tensor g = by_head(grad);
    const at::Tensor mean = (g * by_head(out)).sum(2, true) / late_gain();
    at::Tensor grad_scores = weights * (g.matmul(by_head(v).mT()) * mask - mean);
    const at::Tensor narrow = rounded(is_flash ? grad_scores : grad_scores * scale);
    const double factor = is_flash ? scale * late_gain() : 1;
    grads[0].copy_((narrow.matmul(by_head(k)) * factor).transpose(0, 1));
    grads[1].copy_((narrow.mT().matmul(by_head(q)) * factor).transpose(0, 1));
    grads[2].copy_((rounded(weights * mask).mT().matmul(g) * late_gain()).transpose(0, 1));
    return grad_scores;
  }

  bool is_flash;
  at::Tensor q;
  at::Tensor k;
  at::Tensor v;
  at::Tensor bias;
  at::Tensor hidden;  // [queries, keys]
  double scale;
  double rate;
  int64_t seed;
};

// [queries, keys]: how far a key lies after its query.
at::Tensor key_offsets(int64_t queries, int64_t keys, int64_t lead) {
  return at::arange(keys) - at::arange(lead, lead + queries).unsqueeze(1);
}

using Arguments = c10::ArrayRef<c10::IValue>;

// The arguments that both passes have: from the queries, their offsets and the scale on.
struct FlashCall {
  int64_t sequences() const { return packing[0].toTensor().numel() - 1; }

  at::Tensor rows(const at::Tensor& x, int side, int64_t i, int64_t axis = 0) const {
    const at::Tensor offsets = peek(packing[side].toTensor());
    TORCH_CHECK(offsets.scalar_type() == at::kInt);
    TORCH_CHECK(offsets.diff().max().item<int64_t>() == packing[2 + side].toInt());
    return x.slice(axis, offsets[i].item<int64_t>(), offsets[i + 1].item<int64_t>());
  }

  StandIn sequence(int64_t i, int64_t seed) const {
    TORCH_CHECK(sequences() <= 65'535, "invalid configuration argument");
    const at::Tensor q = rows(operand(qkv[0], 3), 0, i);
    const at::Tensor k = rows(operand(qkv[1], 3), 1, i);
    const at::Tensor ahead = key_offsets(q.size(0), k.size(0), k.size(0) - q.size(0));
    const auto reach = [](const c10::IValue& x) { return x.isNone() ? INT32_MAX : x.toInt(); };
    const at::Tensor hidden =
        ahead.lt(-reach(options[1])) | ahead.gt(packing[5].toBool() ? 0 : reach(options[2]));
    return {true,
            q,
            k,
            rows(operand(qkv[2], 3), 1, i),
            {},
            hidden,
            options[0].toDouble(),
            packing[4].toDouble(),
            seed + i};
  }

  Arguments qkv;
  Arguments packing;
  Arguments options;
};

int64_t bytes_of(const c10::IValue& x) {
  return static_cast<int64_t>(x.toTensor().nbytes());
}

void flash_forward(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const std::vector<c10::IValue> given = torch::jit::pop(*stack, op.schema().arguments().size());
  const Arguments all(given);
  const FlashCall call{all, all.slice(3), all.slice(10)};
  const at::Tensor& q = all[0].toTensor();
  const int64_t seed = draw_seed(q, all[7].toDouble());
  const at::Tensor out = q.new_empty(q.sizes());
  const at::Tensor log_sums = q.new_empty({q.size(1), q.size(0)}, at::kFloat);
  for (int64_t i = 0; i < call.sequences(); ++i) {
    call.sequence(i, seed).forward(call.rows(peek(out), 0, i), call.rows(peek(log_sums), 0, i, 1));
  }
  Meter::add({1, 2 * bytes_of(all[0]) + 2 * bytes_of(all[1])});
  torch::jit::push(*stack, out, log_sums, stored_seed(q, seed), q.new_empty({0}), q.new_empty({0}));
}

void flash_backward(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const std::vector<c10::IValue> given = torch::jit::pop(*stack, op.schema().arguments().size());
  const Arguments all(given);
  const FlashCall call{all.slice(1), all.slice(6), all.slice(14)};
  const auto room = [&](size_t i) {
    return all[i].toTensor().new_empty(all[i].toTensor().sizes());
  };
  const std::array grads{room(1), room(2), room(3)};
  for (int64_t i = 0; i < call.sequences(); ++i) {
    call.sequence(i, peek(all[12].toTensor()).item<int64_t>())
        .backward(call.rows(operand(all[0], 3), 0, i), call.rows(operand(all[4], 3), 0, i),
                  call.rows(peek(all[5].toTensor()), 0, i, 1),
                  {call.rows(peek(grads[0]), 0, i), call.rows(peek(grads[1]), 1, i),
                   call.rows(peek(grads[2]), 1, i)});
  }
  // One kernel reads the output and its gradient, and clears an fp32 dq. The next adds to that, and
  // the last rounds it. In units of q's bytes, they move 4, 6 and 3.
  Meter::add({3, 13 * bytes_of(all[1]) + 4 * bytes_of(all[2])});
  torch::jit::push(*stack, grads[0], grads[1], grads[2]);
}

// `qkv` goes on with the bias.
StandIn efficient_sequence(Arguments qkv, int64_t i, int64_t mask_type, double scale, double rate,
                           int64_t seed) {
  const at::Tensor q = operand(qkv[0], 4);
  const at::Tensor k = operand(qkv[1], 4);
  TORCH_CHECK(q.size(0) <= 65'535, "invalid configuration argument");
  TORCH_CHECK(mask_type == 0 || mask_type == 1);
  at::Tensor bias;
  if (!qkv[3].isNone()) {
    bias = operand(qkv[3], 4);
    TORCH_CHECK(bias.scalar_type() == q.scalar_type(), "invalid dtype for bias");
    TORCH_CHECK(bias.sizes() == at::IntArrayRef({q.size(0), q.size(2), q.size(1), k.size(1)}),
                "attn_bias: wrong shape");
    bias = bias[i];
  }
  const at::Tensor hidden = key_offsets(q.size(1), k.size(1), 0).gt(mask_type == 1 ? 0 : INT32_MAX);
  return {false, q[i], k[i], operand(qkv[2], 4)[i], bias, hidden, scale, rate, seed + i};
}

void efficient_forward(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const std::vector<c10::IValue> all = torch::jit::pop(*stack, op.schema().arguments().size());
  TORCH_CHECK(all[4].isNone() && all[10].toBool(), "backward needs padding and the log-sum-exp");
  const at::Tensor& q = all[0].toTensor();
  const int64_t seed = draw_seed(q, all[8].toDouble());
  const at::Tensor out = q.new_empty(q.sizes());
  const at::Tensor log_sums = q.new_empty({q.size(0), q.size(2), q.size(1)}, at::kFloat);
  for (int64_t i = 0; i < q.size(0); ++i) {
    efficient_sequence(all, i, all[9].toInt(), all[11].toDouble(), all[8].toDouble(), seed)
        .forward(peek(out)[i], peek(log_sums)[i]);
  }
  Meter::add({1, 2 * bytes_of(all[0]) + 2 * bytes_of(all[1])});
  // Its state stays on the host.
  torch::jit::push(*stack, out, log_sums, at::scalar_tensor(seed, at::kLong),
                   at::scalar_tensor(0, at::kLong), q.size(1), all[1].toTensor().size(1));
}

void efficient_backward(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const std::vector<c10::IValue> given = torch::jit::pop(*stack, op.schema().arguments().size());
  const Arguments all(given);
  const auto room = [&](size_t i) {
    return all[i].toTensor().new_empty(all[i].toTensor().sizes());
  };
  const std::array grads{room(1), room(2), room(3)};
  TORCH_CHECK(all[6].isNone() && all[8].toInt() == grads[0].size(1) &&
              all[9].toInt() == grads[1].size(1));
  at::Tensor grad_bias;
  if (all[15].toBool()) {
    std::vector<int64_t> sizes = all[4].toTensor().sizes().vec();
    sizes.back() = (sizes.back() + 15) / 16 * 16;
    grad_bias = grads[0].new_empty(sizes).slice(3, 0, grads[1].size(1));
  }
  for (int64_t i = 0; i < grads[0].size(0); ++i) {
    const StandIn x = efficient_sequence(all.slice(1), i, all[14].toInt(), all[16].toDouble(),
                                         all[11].toDouble(), all[12].toTensor().item<int64_t>());
    const at::Tensor grad_scores =
        x.backward(operand(all[0], 4)[i], operand(all[5], 4)[i], peek(all[10].toTensor()) [i],
                   { peek(grads[0])[i], peek(grads[1])[i], peek(grads[2])[i] });
    // The real one leaves whole tiles above the diagonal unwritten.
    if (grad_bias.defined()) peek(grad_bias)[i].copy_(grad_scores.masked_fill(x.hidden, NAN));
  }
  Meter::add({1, 4 * bytes_of(all[1]) + 4 * bytes_of(all[2]) +
                     (grad_bias.defined() ? bytes_of(grad_bias) : 0)});
  torch::jit::push(*stack, grads[0], grads[1], grads[2], grad_bias);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  using torch::CppFunction;
  library.impl("_flash_attention_forward", CppFunction::makeFromBoxedFunction<flash_forward>());
  library.impl("_flash_attention_backward", CppFunction::makeFromBoxedFunction<flash_backward>());
  library.impl("_efficient_attention_forward",
               CppFunction::makeFromBoxedFunction<efficient_forward>());
  library.impl("_efficient_attention_backward",
               CppFunction::makeFromBoxedFunction<efficient_backward>());
}

}  // namespace mezzo::emulator
