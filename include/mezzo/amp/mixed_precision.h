#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "mezzo/amp/loss_scaler.h"
#include "mezzo/amp/optimizer.h"
#include "mezzo/amp/schedule.h"
#include "mezzo/core/communicator.h"
#include "mezzo/core/errors.h"
#include "mezzo/core/export.h"
#include "mezzo/core/loss.h"
#include "mezzo/core/named_tensors.h"
#include "mezzo/core/precision.h"

namespace torch::nn {
class Module;
}  // namespace torch::nn

namespace MEZZO_PUBLIC mezzo {

struct MixedPrecisionOptions {
  Precision precision = fastest_precision();
  OptimizerChoice optimizer = AdamW{};
  double max_grad_norm = 0;  ///< 0 turns clipping off.
  Schedule schedule = {};
  LossScalerOptions loss_scaler = {};  ///< For fp16. bf16 and fp32 keep the scale at 1.
  bool range_scaling = true;           ///< See `Autocast`.
  /// The processes to train with, if any. All of them construct, `step` and `finish` together, and
  /// get the same results and NumericalErrors. After any other exception, end the job.
  std::shared_ptr<Communicator> communicator;
};

struct MicroBatch {
  /// Says that `step` comes next, so that gradients can go to the other processes while backward
  /// still runs. Without it they all go in `step`.
  bool last = false;
};

/// Why a step changed no weight, moment, step count or schedule.
enum class SkipReason : std::uint8_t {
  none,
  overflow,         ///< A gradient was not finite. A dynamic loss scale backs off.
  non_finite_loss,  ///< The forward pass is at fault, so the loss scale stays.
  no_labels,        ///< Every micro-batch had a count of 0.
};

struct StepResult {
  bool applied = false;
  SkipReason skip_reason = SkipReason::none;
  std::optional<double> loss;       ///< The mean over the step's labels, if that is a number.
  std::optional<double> grad_norm;  ///< Unscaled, before clipping. Empty if the step was skipped.
  double learning_rate = 0;         ///< This step's; for a stock optimizer, its first group's.
  double loss_scale = 1;            ///< The one that this step ran with.
  std::string overflow_in;          ///< After an overflow, the parameter nearest to its origin.
};

/// Trains a module in mixed precision: scales the loss, accumulates in fp32, unscales, checks,
/// clips and updates, in that order. Use it from one thread at a time.
class MixedPrecision {
 public:
  /// Makes the parameters of `module` its fp32 masters, as `MasterWeights` does. `module` must
  /// outlive this object. Throws InputError, naming the option, if one is out of range, and if the
  /// module has no parameters or a stock optimizer has others. With a
  /// communicator, every process gets the weights and buffers of rank 0.
  explicit MixedPrecision(torch::nn::Module& module, const MixedPrecisionOptions& options = {});
  MixedPrecision(MixedPrecision&& other) noexcept;
  MixedPrecision& operator=(MixedPrecision&& other) noexcept;
  ~MixedPrecision();

  /// Runs `forward` in the compute precision and adds the gradient of its loss to the next step.
  /// Micro-batches are weighted by their counts, and one with a count of 0 adds nothing.
  /// Throws InputError unless the loss is one floating element that has a gradient, after a `last`
  /// micro-batch, and as `MasterWeights::refresh` does.
  ///
  /// If the loss is not finite, and no step has been applied yet or the steps before were skipped,
  /// `forward` may be called twice more, without gradients, to find the layer at fault. That
  /// happens at most once in a series of non-finite losses, and leaves LibTorch's generators and
  /// the module's buffers as they were. Any other side effect of `forward` is repeated.
  void backward(const std::function<Loss()>& forward, MicroBatch micro_batch = {});

  /// The same for a plain loss, which counts as one label.
  void backward(const std::function<at::Tensor()>& forward, MicroBatch micro_batch = {});

  /// Applies or skips the gradient of the mean loss since the last step, then drops it. Parameters
  /// that got no gradient are left alone. Throws InputError if there was no `backward`, or
  /// if no parameter got one.
  /// With a communicator the mean is over the labels of all processes. Their numbers of
  /// micro-batches may differ, and one with no data passes a count of 0.
  ///
  /// Throws NumericalError, naming the layer or parameter at fault, after 8 non-finite losses in a
  /// row, an overflow at the lowest dynamic scale, or 64 skipped steps in a row. The weights are
  /// then those of the last applied step.
  StepResult step();

  /// Returns `forward()`, run in the precision of training, in evaluation mode and without
  /// gradients. Each submodule then gets its own mode back.
  template <class Forward>
  decltype(auto) evaluate(Forward&& forward) {
    const std::shared_ptr<void> scope = begin_evaluation();
    return std::forward<Forward>(forward)();
  }

  /// Call when training ends. Throws NumericalError if no step was ever applied, if the last two
  /// losses were not finite, or if a weight is not.
  void finish() const;

  int64_t applied_steps() const;
  int64_t skipped_steps() const;

  /// The scale that the next step will run with.
  double loss_scale() const;

  /// For `Decay::reduce_lr_on_plateau`: how often the rate is to have been cut. `state` leaves it
  /// out.
  void set_plateaus(int64_t count);

  /// What it takes, besides the weights, to go on exactly after the last `step`: the optimizer's
  /// moments, the step counts and the loss scaler. Store it with `save_tensors`. A stock
  /// optimizer's own state is not in it, nor are LibTorch's generators. The moments are not copied,
  /// so the next step may change them.
  NamedTensors state() const;

  /// Goes on from a `state()` of the same architecture, optimizer and precision, and drops any
  /// gradients. It takes over the tensors, so clone those that are used elsewhere. Throws
  /// InputError, naming an entry that is missing, unknown or misshapen, and then changes nothing.
  void load_state(NamedTensors state);

 private:
  std::shared_ptr<void> begin_evaluation();

  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace MEZZO_PUBLIC mezzo
