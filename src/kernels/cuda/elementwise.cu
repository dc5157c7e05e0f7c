#include "kernels/cuda/elementwise.h"

#include "kernels/cuda/map_rows.cuh"
#include "kernels/lost_rows.h"

namespace mezzo::kernels::cuda {
namespace {

struct Dropped : AsFetched {
  __device__ std::array<float, 1> fetch(int64_t row, int64_t column) const {
    return {x[row * cols + column] * dropout.factor(row, column)};
  }

  const float* x;
  int64_t cols;
  Dropout dropout;
};

struct Rotated : AsFetched {
  __device__ std::array<float, 1> fetch(int64_t row, int64_t column) const {
    const int64_t half = args.head_dim / 2;
    const float* turn = args.turns + row * args.head_dim + column % half;
    const float* x = args.x + row * args.cols + column;
    const float across = column % args.head_dim < half ? -x[half] : x[-half];
    return {x[0] * turn[0] + across * turn[half] * args.direction};
  }

  Rotation args;
};

struct RoundedRows {
  Shape shape;
  const float* x;
  uint16_t* rounded;
};

// A thread takes a row.
__global__ void __launch_bounds__(kThreads) mark_rows(RoundedRows args) {
  const int64_t row = int64_t{blockIdx.x} * kThreads + thread_index();
  const int64_t cols = args.shape.cols;
  if (row < args.shape.rows) mark_if_lost(args.x + row * cols, args.rounded + row * cols, cols);
}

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

// Not inlined: map_rows unrolls its calls, and would hold sixteen copies of every activation.
__device__ __noinline__ Gate gate_of(Activation f, float z) {
  constexpr float kRootHalf = 0.70710678F;        // NOLINT(modernize-use-std-numbers)
  constexpr float kNormalPeak = 0.39894228F;      // 1 / sqrt(2 pi)
  constexpr float kTanhFactor = 4 * kNormalPeak;  // (1 + tanh(u)) / 2 is logistic(2 u).
  constexpr float kCubic = 0.044715F;
  if (f == Activation::relu) return {z > 0 ? 1.0F : 0.0F, 0};
  if (f == Activation::silu) return logistic(z, 1);
  if (f == Activation::gelu) return {erfcf(-z * kRootHalf) / 2, kNormalPeak * expf(-z * z / 2)};
  return logistic(kTanhFactor * z * (1 + kCubic * z * z), kTanhFactor * (1 + 3 * kCubic * z * z));
}

struct ActivationInputs {
  float z;
  float linear;
  float grad;
};

// The output, z and linear.
struct Activated {
  __device__ ActivationInputs fetch(int64_t row, int64_t column) const {
    const int64_t index = row * args.shape.cols + column;
    return {load(args.z, index) * scale_of(args.z),
            args.linear.data != nullptr ? load(args.linear, index) * scale_of(args.linear) : 1,
            grad != nullptr ? grad[index] : 0};
  }

  __device__ std::array<float, 3> operator()(ActivationInputs x, int64_t row,
                                             int64_t column) const {
    return {x.z * gate_of(args.f, x.z).value * x.linear * dropout.factor(row, column), x.z,
            x.linear};
  }

  Activating args;
  Dropout dropout;
  const float* grad;
};

// The gradients of z and of linear.
struct ActivationGradients {
  __device__ ActivationInputs fetch(int64_t row, int64_t column) const {
    return forward.fetch(row, column);
  }

  __device__ std::array<float, 2> operator()(ActivationInputs x, int64_t row,
                                             int64_t column) const {
    const float g = x.grad * forward.dropout.factor(row, column);
    const Gate gate = gate_of(forward.args.f, x.z);
    return {g * x.linear * (gate.value + x.z * gate.slope), g * (x.z * gate.value)};
  }

  Activated forward;
};

}  // namespace

void narrow(Queue& queue, Shape shape, const float* x, const DropoutMask& dropout, Target out,
            float* column_sums) {
  map_rows(queue, "narrow", shape, Dropped{{}, x, shape.cols, Dropout(dropout)},
           std::array{MapOutput{out, column_sums}});
}

void mark_lost_rows(Queue& queue, Shape shape, const float* x, Target rounded) {
  launch(queue, "mark_lost_rows", mark_rows, blocks_for(shape.rows, kThreads),
         {shape, x, static_cast<uint16_t*>(rounded.data)});
}

void rotate(Queue& queue, const Rotation& args, Target out) {
  map_rows(queue, "rotate", {args.rows, args.cols}, Rotated{{}, args}, std::array{MapOutput{out}});
}

void activate(Queue& queue, const Activating& args, Target out, Target saved_z,
              Target saved_linear) {
  map_rows(queue, "activate", args.shape, Activated{args, Dropout(args.dropout), nullptr},
           std::array{MapOutput{out}, MapOutput{saved_z}, MapOutput{saved_linear}});
}

void activate_backward(Queue& queue, const Activating& args, const float* grad, Target grad_z,
                       Target grad_linear, float* column_sums) {
  map_rows(queue, "activate_backward", args.shape,
           ActivationGradients{{args, Dropout(args.dropout), grad}},
           std::array{MapOutput{grad_z, column_sums}, MapOutput{grad_linear}});
}

}  // namespace mezzo::kernels::cuda
