#include "ops/cuda/self_check.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/randn.h>
#include <c10/core/GradMode.h>

#include <array>
#include <cmath>
#include <exception>
#include <format>
#include <functional>
#include <vector>

#include "ops/pointers.h"

namespace mezzo::ops::cuda {
namespace {

using Results = std::vector<at::Tensor>;

// More than one tile each way, and no multiple of a warp.
constexpr int64_t kRows = 70;
constexpr int64_t kCols = 72;
constexpr DropoutMask kMask{.rate = 0.25, .seed = 0x123456789};

// The same inputs for any back end and device.
class Sample {
 public:
  Sample(const Primitives& backend, at::Device device, at::ScalarType dtype)
      : backend_(backend), device_(device), format_{dtype, dtype == at::kHalf} {}

  Results run(Kernel kernel) {
    if (kernel == Kernel::rounding) return rounding();
    if (kernel == Kernel::matmul) return products();
    if (kernel == Kernel::activation) return activations();
    if (kernel == Kernel::layer_norm) return norms();
    if (kernel == Kernel::cross_entropy) return losses();
    if (kernel == Kernel::flash_attention) return attention(Terms::none);
    Results results = attention(Terms::bias);
    for (const at::Tensor& result : attention(Terms::relative)) results.push_back(result);
    return results;
  }

  at::Tensor values(at::IntArrayRef sizes) { return at::randn(sizes, generator_).to(device_); }

 private:
  enum class Terms : std::uint8_t { none, bias, relative };

  at::Tensor integers(int64_t end, at::IntArrayRef sizes, at::ScalarType type) {
    return at::randint(end, sizes, generator_).to(device_, type);
  }

  Scaled operand(at::IntArrayRef sizes) {
    const Scaled x = reference_primitives().quantize(at::randn(sizes, generator_), format_, {});
    return {x.data.to(device_), x.scale.defined() ? x.scale.to(device_) : x.scale};
  }

  Results rounding() {
    const at::Tensor x = values({kRows, kCols}) * 1e6;
    const at::Tensor sums = values({kCols});
    return {backend_.quantize(x, format_, sums).widen(), sums, backend_.dropout(x, kMask)};
  }

  // The three of a linear layer. An output that is not added to may hold anything.
  Results products() {
    const Scaled x = operand({kRows, kCols});
    const Scaled weight = operand({9, kCols});
    const Scaled grad = operand({kRows, 9});
    Results out{values({kRows, 9}) * NAN, values({kRows, kCols}) * NAN, values({9, kCols})};
    backend_.matmul(x, weight.t(), values({9}), out[0], /*accumulate=*/false);
    backend_.matmul(grad, weight, {}, out[1], /*accumulate=*/false);
    backend_.matmul(grad.t(), x, {}, out[2], /*accumulate=*/true);
    return out;
  }

  Results activations() {
    Results results;
    for (const Activation f :
         {Activation::gelu, Activation::gelu_tanh, Activation::relu, Activation::silu}) {
      const at::Tensor z = values({kRows, kCols});
      const Activated out = backend_.activate({f, kMask}, z, values(z.sizes()), format_, true);
      const at::Tensor sums = values({kCols});
      const Preactivations grads =
          backend_.activate_backward({f, kMask}, values(z.sizes()), out.inputs, format_, sums);
      results.insert(results.end(),
                     {out.output.widen(), grads.z.widen(), grads.linear.widen(), sums});
    }
    return results;
  }

  Results norms() {
    Results results;
    for (const NormKind kind : {NormKind::layer, NormKind::rms, NormKind::none}) {
      const NormInputs inputs{kind,
                              values({kRows, kCols}),
                              kMask,
                              values({kRows, kCols}),
                              values({kCols}),
                              values({kCols}),
                              1e-5,
                              true};
      const Normalized out = backend_.layer_norm(inputs, format_, true);
      const NormGradients grads =
          backend_.layer_norm_backward({kind, values({kRows, kCols}), values({kRows, kCols}),
                                        out.saved, inputs.weight, kMask, true});
      results.insert(results.end(),
                     {out.output, out.sum, grads.x, grads.residual, grads.weight, grads.bias});
    }
    return results;
  }

  Results losses() {
    constexpr int64_t kClasses = 300;
    const Scaled errors = operand({3, kClasses});
    const at::Tensor logits = values({3, kClasses});
    return {backend_.cross_entropy(logits, integers(kClasses, {3}, at::kLong), errors),
            errors.widen()};
  }

  Results attention(Terms terms) {
    constexpr int64_t kHeads = 2;
    const Packing packing = Packing::from_lengths(std::array<int64_t, 2>{3, kRows});
    const std::array<int64_t, 2> sizes{packing.tokens(), kHeads * 24};
    const AttentionLayout layout{.queries = packing,
                                 .keys = packing,
                                 .heads = kHeads,
                                 .scale = 0.2,
                                 .dropout = terms == Terms::none ? DropoutMask{} : kMask,
                                 .causal = terms == Terms::bias,
                                 .relative = {kRows - 1, 1, 1}};
    AttentionOperands operands{operand(sizes), operand(sizes), operand(sizes)};
    if (terms == Terms::bias) {
      operands.bias = operand({kHeads, 2 * kRows - 1});
      operands.keep = integers(4, {2, 1, 1, kRows}, at::kBool);
    } else if (terms == Terms::relative) {
      operands.relative = {operand(sizes), operand({2 * kRows - 1, sizes[1]}),
                           operand({sizes[0], 2 * kHeads}), integers(2, {sizes[0]}, at::kInt),
                           integers(2, {sizes[0]}, at::kInt)};
    }
    const AttentionGradients g = backend_.attention_backward(operand(sizes), operands, layout,
                                                             format_, terms == Terms::bias);
    Results results{g.q, g.k, g.v, g.bias, g.relative_queries, g.positions, g.type_scores};
    results.push_back(backend_.attention(operands, layout, format_));
    std::erase_if(results, [](const at::Tensor& x) { return !x.defined(); });
    return results;
  }

  const Primitives& backend_;
  at::Device device_;
  Format format_;
  at::Generator generator_ = at::detail::createCPUGenerator(0);
};

std::optional<std::string> compare(const std::function<Results()>& run,
                                   const std::function<Results()>& run_reference,
                                   at::ScalarType dtype) {
  // Four roundings. fp32 gets those of fp16, since its user may have allowed TF32.
  const double limit = dtype == at::kBFloat16 ? 0x1p-6 : 0x1p-9;
  const c10::NoGradGuard no_grad;
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  const Results expected = run_reference();
  try {
    const Results actual = run();
    for (size_t i = 0; i < expected.size(); ++i) {
      const auto error =
          ((actual[i].cpu() - expected[i]).norm() / expected[i].norm()).item<double>();
      if (!(error <= limit)) return std::format("its result is off by {:.2g} of its size", error);
    }
    return std::nullopt;
  } catch (const c10::OutOfMemoryError&) {
    throw;  // Says nothing about the kernel.
  } catch (const std::exception& error) {
    const std::string message = error.what();
    return message.substr(0, message.find('\n'));  // LibTorch appends a backtrace.
  }
}

}  // namespace

std::string_view to_string(Kernel kernel) {
  constexpr std::array kNames{"rounding",  "matrix product", "activation",    "layer norm",
                              "attention", "FlashAttention", "cross-entropy", "optimizer"};
  return kNames.at(static_cast<size_t>(kernel));
}

std::optional<std::string> find_fault(Kernel kernel, const Primitives& backend, at::Device device,
                                      at::ScalarType dtype) {
  return compare([&] { return Sample(backend, device, dtype).run(kernel); },
                 [&] { return Sample(reference_primitives(), at::kCPU, dtype).run(kernel); },
                 dtype);
}

std::optional<std::string> find_optimizer_fault(const Accelerator& accelerator, at::Device device) {
  constexpr int64_t kSize = 20'001;  // More than one block takes.
  const auto inputs = [](at::Device where) {
    Sample sample(reference_primitives(), where, at::kFloat);
    return Results{sample.values({kSize}), sample.values({kSize}), sample.values({kSize}),
                   sample.values({kSize}).square()};
  };
  // Each gives the weight, the two moments and the gradient's magnitude.
  const auto run = [&] {
    const Results x = inputs(device);
    const kernels::AdamWTensor tensor{
        {write(x[0]), kSize}, read(x[1]), write(x[2]), write(x[3]), 0.5, 0.25, 2};
    accelerator.adamw(device, {&tensor, 1}, 3, {0.75, 0.5, 0.125});
    const at::Tensor size =
        accelerator.magnitudes(device, std::array{std::span<float>(write(x[1]), kSize)})[0];
    return Results{x[0], x[2], x[3], size[0], size[1]};
  };
  const auto run_reference = [&] {
    const Results x = inputs(at::kCPU);
    const at::Tensor mean = x[2].lerp(3 * x[1], 0.25);
    const at::Tensor variance = x[3].lerp(9 * x[1].square(), 0.5);
    return Results{0.5 * x[0] - 0.25 * mean / (2 * variance.sqrt() + 0.125), mean, variance,
                   x[1].abs().max(), x[1].square().sum()};
  };
  return compare(run, run_reference, at::kFloat);
}

}  // namespace mezzo::ops::cuda
