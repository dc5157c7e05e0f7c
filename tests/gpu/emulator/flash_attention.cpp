// LibTorch's FlashAttention for the emulated device: packed sequences, results in the operands'
// dtype, and dropout that is drawn from the device's generator and repeated from the returned
// state.

#include <ATen/CPUGeneratorImpl.h>
#include <torch/library.h>

#include <vector>

#include "ops/reference/attention.h"

namespace mezzo::emulator {
namespace {

// The arguments that both passes have: from the queries on, and from their offsets on.
struct FlashCall {
  FlashCall(c10::ArrayRef<c10::IValue> qkv, c10::ArrayRef<c10::IValue> rest, double scale)
      : like(qkv[0].toTensor()),
        operands{on_host(qkv[0]), on_host(qkv[1]), on_host(qkv[2])},
        layout{.queries = packing_of(rest[0], rest[2]),
               .keys = packing_of(rest[1], rest[3]),
               .heads = like.size(1),
               .scale = scale,
               .dropout = {rest[4].toDouble()},
               .band = rest[5].toBool() ? kernels::KeyBand{.after = 0} : kernels::KeyBand{}} {}

  // Straight from memory: a GPU would not wait for this.
  static at::Tensor peek(const c10::IValue& argument) {
    const at::Tensor& x = argument.toTensor();
    TORCH_CHECK(!x.is_cpu(), "FlashAttention was given a tensor of the CPU");
    return at::from_blob(x.data_ptr(), x.sizes(), x.strides(), x.scalar_type());
  }

  static Scaled on_host(const c10::IValue& argument) {
    TORCH_CHECK(argument.toTensor().dim() == 3 && argument.toTensor().size(2) % 8 == 0);
    return {peek(argument).flatten(1)};
  }

  static Packing packing_of(const c10::IValue& offsets, const c10::IValue& longest) {
    TORCH_CHECK(offsets.toTensor().scalar_type() == at::kInt);
    TORCH_CHECK(offsets.toTensor().numel() - 1 <= 65'535, "invalid configuration argument");
    const at::Tensor lengths = peek(offsets).diff().to(at::kLong);
    TORCH_CHECK(lengths.max().item<int64_t>() == longest.toInt());
    return Packing::from_lengths(std::span(lengths.const_data_ptr<int64_t>(), lengths.numel()));
  }

  at::Tensor result(const at::Tensor& rows) const {
    return rows.unflatten(1, {layout.heads, -1}).to(like.options(), /*non_blocking=*/true);
  }

  at::Tensor like;
  ops::AttentionOperands operands;
  ops::AttentionLayout layout;
};

void flash_forward(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const std::vector<c10::IValue> given = torch::jit::pop(*stack, op.schema().arguments().size());
  const c10::ArrayRef<c10::IValue> all(given);
  FlashCall call(all, all.slice(3), all[10].toDouble());
  at::Generator generator = at::globalContext().defaultGenerator(call.like.device());
  const int64_t seed =
      call.layout.dropout.active() ? generator.get<at::CPUGeneratorImpl>()->random() : 0;
  call.layout.dropout.seed = seed;
  const at::Tensor out = ops::reference::attend(call.operands, call.layout, {at::kBFloat16});
  const at::Tensor state = call.like.new_full({}, seed, at::kLong);
  torch::jit::push(*stack, call.result(out), call.like.new_empty({0}, at::kFloat), state,
                   call.like.new_empty({0}), call.like.new_empty({0}));
}

void flash_backward(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const std::vector<c10::IValue> given = torch::jit::pop(*stack, op.schema().arguments().size());
  const c10::ArrayRef<c10::IValue> all(given);
  FlashCall call(all.slice(1), all.slice(6), all[14].toDouble());
  call.layout.dropout.seed = FlashCall::peek(all[12]).item<int64_t>();
  const ops::AttentionGradients grads = ops::reference::attend_backward(
      FlashCall::on_host(all[0]), call.operands, call.layout, {at::kBFloat16}, false);
  torch::jit::push(*stack, call.result(grads.q), call.result(grads.k), call.result(grads.v));
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("_flash_attention_forward",
               torch::CppFunction::makeFromBoxedFunction<flash_forward>());
  library.impl("_flash_attention_backward",
               torch::CppFunction::makeFromBoxedFunction<flash_backward>());
}

}  // namespace mezzo::emulator
