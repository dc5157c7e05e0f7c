#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/record_function.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "amp/faults/layer_names.h"
#include "core/layer_watch.h"

namespace mezzo::amp {

// The largest absolute value in a floating tensor; infinity if it holds a NaN. Waits for the
// device.
double largest_value(const at::Tensor& tensor);

// One call of a layer, with the largest value of each of its tensors.
struct LayerUse {
  std::string layer;  // As LayerNames describes it.
  std::string name;   // As it names it.
  std::string op;     // Its ATen operation; empty if one of Mezzo's ops took it.
  std::optional<double> input;
  double input_spread = 1;  // Its largest row over its smallest; only for Mezzo's ops.
  double output = 0;
  double weight = 0;  // Measured only where the output is not finite.
  at::Tensor sample;  // Of the output, if an Inspection takes one.

  bool is_plain_fp16 = false;  // It rounds to fp16 without a scale.
};

// For a closer look than the largest values give.
struct Inspection {
  std::function<at::Tensor(const at::Tensor& output)> sample;
  GradientObserver gradients;
};

// Records the layers that run forward on this thread, in order. Mezzo's ops report themselves.
// Any other layer shows as an ATen operation that takes a parameter.
class LayerRecorder {
 public:
  LayerRecorder(const LayerNames& names, std::vector<LayerUse>& uses, Inspection inspection = {});
  LayerRecorder(const LayerRecorder&) = delete;
  LayerRecorder& operator=(const LayerRecorder&) = delete;
  ~LayerRecorder();

 private:
  static std::unique_ptr<at::ObserverContext> before_op(const at::RecordFunction& call);
  static void after_op(const at::RecordFunction& call, at::ObserverContext* context);

  void record(const LayerCall& call);
  LayerUse measure(const at::Tensor& parameter, bool in_product, const at::Tensor& output) const;

  const LayerNames& names_;
  std::vector<LayerUse>& uses_;
  Inspection inspection_;
  bool inside_op_ = false;  // What an operation calls depends on the precision, so it is left out.
  int64_t reports_ = 0;     // An operation during which an op reported is on record already.
  // RecordFunction's callbacks are plain function pointers.
  Override<LayerRecorder*> innermost_{thread_state.recorder, this};
  at::CallbackHandle callback_;
  LayerWatch watch_;
};

}  // namespace mezzo::amp
