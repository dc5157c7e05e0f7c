#include "kernels/cuda/elementwise.h"

#include "kernels/cuda/patch.cuh"
#include "kernels/cuda/rounding.h"

namespace mezzo::kernels::cuda {
namespace {

struct Rotated {
  __device__ std::array<Pack, 1> operator()(Place at) const {
    const int64_t half = args.head_dim / 2;
    const float* x = args.x + at.row * args.cols;
    const float* turns = args.turns + at.row * args.head_dim;
    Pack values = read(x, 0, at);
    const auto turn = [&](int i, float across, float cosine, float sine) {
      const bool is_first_half = (at.column + i) % args.head_dim < half;
      values[i] = values[i] * cosine + (is_first_half ? -across : across) * sine * args.direction;
    };
    const auto partner = [&](int64_t j) { return j % args.head_dim < half ? j + half : j - half; };
    if (half % kPack != 0) {
      each_value([&](int i) {
        const int64_t j = at.column + i;
        if (i < at.count) turn(i, x[partner(j)], turns[j % half], turns[half + j % half]);
      });
    } else if (at.count > 0) {
      const Pack across = read(x, 0, {0, partner(at.column), args.cols});
      const Pack cosines = read(turns, 0, {0, at.column % half, half});
      const Pack sines = read(turns + half, 0, {0, at.column % half, half});
      each_value([&](int i) { turn(i, across[i], cosines[i], sines[i]); });
    }
    return {values};
  }

  Rotation args;
};

// Each activation is z times a gate.
struct Gate {
  float value;
  float slope;
};

__device__ inline Gate logistic(float u, float slope_of_u) {
  const float value = 1 / (1 + expf(-u));
  const float slope = value * (1 - value);
  return {value, slope == 0 ? 0 : slope * slope_of_u};  // The slope of u may have overflowed.
}

// Calls `use(i, gate)` for each value of z.
template <class Use>
__device__ __forceinline__ void each_gate(Activation f, const Pack& z, const Use& use) {
  constexpr float kRootHalf = 0.70710678F;        // NOLINT(modernize-use-std-numbers)
  constexpr float kNormalPeak = 0.39894228F;      // 1 / sqrt(2 pi)
  constexpr float kTanhFactor = 4 * kNormalPeak;  // (1 + tanh(u)) / 2 is logistic(2 u).
  constexpr float kCubic = 0.044715F;
  if (f == Activation::relu) {
    each_value([&](int i) { use(i, Gate{z[i] > 0 ? 1.0F : 0.0F, 0}); });
  } else if (f == Activation::gelu) {
    each_value([&](int i) {
      use(i, Gate{erfcf(-z[i] * kRootHalf) / 2, kNormalPeak * expf(-z[i] * z[i] / 2)});
    });
  } else {
    const float factor = f == Activation::silu ? 1 : kTanhFactor;
    const float cubic = f == Activation::silu ? 0 : kCubic;
    each_value([&](int i) {
      const float bend = cubic * z[i] * z[i];
      use(i, logistic(factor * z[i] * (1 + bend), factor * (1 + 3 * bend)));
    });
  }
}

// The output, z and linear.
struct Activated {
  __device__ std::array<Pack, 3> operator()(Place at) const {
    const Bits linear_bits = fetch(args.linear, at);
    const Pack z = read(args.z, at);
    const Pack linear = widen(args.linear, linear_bits, at);
    Pack out;
    each_gate(args.f, z, [&](int i, Gate gate) {
      out[i] = z[i] * gate.value * (args.linear.data != nullptr ? linear[i] : 1);
    });
    return {dropped(out, dropout, at), z, linear};
  }

  Activating args;
  Dropout dropout;
};

// The gradients of z and of linear.
struct ActivationGradients {
  __device__ std::array<Pack, 2> operator()(Place at) const {
    const Bits z_bits = fetch(args.z, at);
    const Bits linear_bits = fetch(args.linear, at);
    const Pack g = dropped(read(grad, at), dropout, at);
    const Pack z = widen(args.z, z_bits, at);
    const Pack linear = widen(args.linear, linear_bits, at);
    std::array<Pack, 2> grads;
    each_gate(args.f, z, [&](int i, Gate gate) {
      const float gated = args.linear.data != nullptr ? g[i] * linear[i] : g[i];
      grads[0][i] = gated * (gate.value + z[i] * gate.slope);
      grads[1][i] = g[i] * (z[i] * gate.value);
    });
    return grads;
  }

  Activating args;
  Dropout dropout;
  Source grad;
};

template <class Function, size_t Outputs>
struct ActivationPass {
  Function function;
  std::array<Target, Outputs> outputs;
  float* column_sums = nullptr;  // Of the first output, as is the gain.
  float gain = 1;
  std::array<const float*, Outputs> bounds{};
  std::array<Maxima, Outputs> maxima{};
};

template <class Function, size_t Outputs>
__global__ void __launch_bounds__(kThreads)
    measure_outputs(ActivationPass<Function, Outputs> pass) {
  measure_patch(Patch::of(pass.function.args.shape, blockIdx.x), pass.function, pass.maxima);
}

template <class Function, size_t Outputs>
__global__ void __launch_bounds__(kThreads) write_outputs(ActivationPass<Function, Outputs> pass) {
  std::array<PatchOutput, Outputs> outputs{};
#pragma unroll
  for (size_t n = 0; n < Outputs; ++n) {
    const Target& to = pass.outputs[n];
    const float gain = n == 0 ? pass.gain : 1;
    outputs[n] = {to, to.scale != nullptr ? range_scale(*pass.bounds[n] * gain) : 1,
                  n == 0 ? pass.column_sums : nullptr};
  }
  write_patch(Patch::of(pass.function.args.shape, blockIdx.x), pass.function, outputs);
}

// |f(z)| <= |z|, and |f'| < 1.13 is within the headroom that a scale leaves, so `input` bounds the
// outputs. A gate's factors may peak in different places, so there the function runs twice.
template <class Function, size_t Outputs>
void run(Queue& queue, const char* name, ActivationPass<Function, Outputs> pass,
         const Source& input, const float* bound) {
  const Activating& args = pass.function.args;
  const int64_t blocks = Patch::count(args.shape);
  const bool is_scaled = pass.outputs[0].scale != nullptr;
  if (is_scaled && args.linear.data != nullptr) {
    float* found = queue.zeros(Outputs);
    for (size_t n = 0; n < Outputs; ++n) pass.bounds[n] = pass.maxima[n].all = found + n;
    launch(queue, name, measure_outputs<Function, Outputs>, blocks, pass);
  } else if (is_scaled) {
    if (bound == nullptr) {
      const Maxima found{queue.zeros(1)};
      measure(queue, std::array{Conversion{args.shape, input, {}, found}});
      bound = found.all;
    }
    pass.bounds.fill(bound);
    pass.gain = pass.function.dropout.gain;
  }
  launch(queue, name, write_outputs<Function, Outputs>, blocks, pass);
}

}  // namespace

void rotate(Queue& queue, const Rotation& args, Target out) {
  map_rows(queue, "rotate", {args.rows, args.cols}, Rotated{args}, out);
}

void activate(Queue& queue, const Activating& args, const float* bound, Target out, Target saved_z,
              Target saved_linear) {
  run<Activated, 3>(queue, "activate",
                    {{args, Dropout(args.dropout)}, {out, saved_z, saved_linear}}, args.z, bound);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the kernel writes to it.
void activate_backward(Queue& queue, const Activating& args, Source grad, const float* bound,
                       Target grad_z, Target grad_linear, float* column_sums) {
  run<ActivationGradients, 2>(
      queue, "activate_backward",
      {{args, Dropout(args.dropout), grad}, {grad_z, grad_linear}, column_sums}, grad, bound);
}

}  // namespace mezzo::kernels::cuda
