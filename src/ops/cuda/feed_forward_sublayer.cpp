#include <array>
#include <utility>

#include "core/compute_scope.h"
#include "kernels/cuda/elementwise.h"
#include "ops/cuda/sublayer.h"

namespace mezzo::ops::cuda {
namespace {

using Layers = FeedForwardSublayer;

// The rows of a weight that holds `up` above `linear`, or the columns of its results.
std::vector<Scaled> halves_of(const Scaled& x, int64_t axis) {
  const std::vector<at::Tensor> halves = x.data.chunk(2, axis);
  return {{halves[0], x.scale}, {halves[1], x.scale}};
}

// Saved: these, then the end's. `linear` and its weight are undefined without a gate.
enum FeedForwardSaved : std::uint8_t { x_in, up, linear_weight, z, linear, up_bias, end_saved };

struct FeedForwardBackward {
  void operator()(BackwardPass& pass) const {
    const std::vector<Scaled>& saved = pass.saved;
    const std::span<const Scaled> of_end = std::span(saved).subspan(end_saved);
    TorchQueue queue(backend.context(), saved[z].data.device());
    const Scaled grad =
        narrow_input_gradient(queue, end.backward(queue, pass, of_end, format), of_end[1], format);

    const gpu::Shape shape = shape_of(grad.data);
    const std::array<PairedGradient, 2> grads{
        {{queue, room_for(queue, saved[z].data, format), saved[x_in], saved[up]},
         {queue, room_for(queue, saved[linear].data, format), saved[x_in], saved[linear_weight]}}};
    gpu::activate_backward(
        queue,
        {shape, function.f, function.dropout, source(saved[z], saved[up_bias].data),
         source(saved[linear])},
        source(grad), maxima_of(grad).all, grads[0].to, grads[1].to,
        vector_gradient(queue, pass, AffineInputs::bias_index(Layers::kUp), shape.cols));

    BackwardPass::Buffer whole;
    for (int64_t i = 0; i < 2 && grads.at(i).values.data.defined(); ++i) {
      const PairedGradient& own = grads.at(i);
      const Scaled& weight = saved[up + i];
      const bool is_second_half = stacked && i == 1;
      const size_t input =
          AffineInputs::weight_index(i == 0 || stacked ? Layers::kUp : Layers::kLinear);
      if (pass.wants(input)) {
        if (!is_second_half) {
          whole = pass.buffer(input, {(stacked ? 2 : 1) * shape.cols, weight.data.size(1)});
        }
        add_product(queue, own.values.t(), saved[x_in], own.for_weight(),
                    {whole.tensor.narrow(0, is_second_half ? shape.cols : 0, shape.cols),
                     whole.accumulate});
      }
      add_to_input_gradient(queue, pass, own.values, weight, own.for_input());
    }
  }

  const KernelBackend& backend;
  Format format;
  Nonlinearity function;
  bool stacked;
  SublayerEnd end;
};

}  // namespace

at::Tensor KernelBackend::feed_forward_sublayer(const FeedForwardSublayer& sublayer,
                                                Format format) const {
  const auto& [inputs, function, stacked, norm] = sublayer;
  std::vector<size_t> readers{Layers::kUp};
  if (inputs.layers() > Layers::kLinear) readers.push_back(Layers::kLinear);
  const SublayerEnd end(inputs, Layers::kDown, norm);
  const Recording recording(SublayerEnd::recorded(inputs, norm));

  const at::Tensor& bias = inputs.bias(Layers::kUp);
  auto [x, weights, results] = project_together(*this, inputs, readers, bias, format);
  if (stacked) {
    weights = halves_of(weights.front(), 0);
    results = halves_of(results.front(), 1);
  }
  weights.resize(2);
  results.resize(2);
  TorchQueue queue(context_, x.data.device());
  const Scaled hidden = room_for(queue, results[0].data, format);
  gpu::activate(queue,
                {shape_of(hidden.data), function.f, function.dropout, source(results[0], bias),
                 source(results[1])},
                maxima_of(results[0]).all, target(hidden), {}, {});

  std::vector<Scaled> saved{inputs.trains_any(readers) ? x : Scaled{},
                            weights[0],
                            weights[1],
                            results[0],
                            results[1],
                            {bias}};
  const Normalized out =
      end.forward(*this, inputs, norm, hidden, format, recording.active(), saved);
  at::Tensor y = recording.finish({out.output}, std::move(saved),
                                  FeedForwardBackward{*this, format, function, stacked, end})[0];
  keep_operand(y, out.operand);
  return y;
}

}  // namespace mezzo::ops::cuda
