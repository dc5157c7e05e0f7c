#include "mezzo/amp/mixed_precision.h"

#include <ATen/ops/full_like.h>
#include <ATen/ops/scalar_tensor.h>
#include <c10/core/GradMode.h>
#include <c10/util/ScopeExit.h>
#include <torch/nn/module.h>

#include <cmath>
#include <format>
#include <limits>
#include <optional>
#include <vector>

#include "amp/faults/fault_finder.h"
#include "amp/faults/replay.h"
#include "amp/faults/skip_streak.h"
#include "amp/gradients/foreign_leaves.h"
#include "amp/gradients/gradient_exchange.h"
#include "amp/gradients/gradients.h"
#include "amp/optimizers/bound_optimizer.h"
#include "amp/option_checks.h"
#include "amp/state_reader.h"
#include "base/describe.h"
#include "base/fail.h"
#include "core/buffer_pool.h"
#include "mezzo/amp/master_weights.h"
#include "mezzo/core/autocast.h"
#include "mezzo/core/device.h"
#include "mezzo/core/modules.h"
#include "mezzo/core/processes.h"
#include "ops/weights_ahead.h"

namespace mezzo {
namespace {

constexpr LossScalerOptions kUnitScale{.initial_scale = 1, .dynamic = false};

MixedPrecisionOptions validated(MixedPrecisionOptions options) {
  amp::check_not_negative("max_grad_norm", options.max_grad_norm);
  learning_rate_factor(options.schedule, 0, std::numeric_limits<double>::max());
  // Where the default is int16, this asks for what it does elsewhere.
  if (options.precision == Precision::int16 && !options.range_scaling)
    options.precision = Precision::fp16;
  return options;
}

void validate(const Loss& loss) {
  if (loss.count < 0) fail("a loss's count must be 0 or more, not {}", loss.count);
  if (loss.count == 0) return;
  if (!loss.sum.defined() || loss.sum.numel() != 1 || !loss.sum.is_floating_point()) {
    fail("the loss must be one floating-point element, not {}. Reduce it with sum() or mean()",
         describe(loss.sum));
  }
  if (!loss.sum.requires_grad()) {
    fail(
        "the loss has no gradient: it was detached, computed with gradients off, or depends on "
        "frozen parameters only");
  }
}

// Names a precision in a saved state.
int64_t mantissa_bits(Precision precision) {
  if (precision == Precision::fp32) return 24;
  return stores_fp16(precision) ? 11 : 8;
}

struct EvaluationScope {
  EvaluationScope(torch::nn::Module& module, const MixedPrecisionOptions& options)
      : autocast(options.precision, options.range_scaling), mode(module) {}

  c10::NoGradGuard no_grad;
  Autocast autocast;
  EvaluationMode mode;
};

}  // namespace

class MixedPrecision::Impl {
 public:
  Impl(torch::nn::Module& module, const MixedPrecisionOptions& options)
      : module_(module),
        options_(validated(options)),
        processes_(options.communicator),
        scaler_(stores_fp16(options.precision) ? options.loss_scaler : kUnitScale),
        masters_(module),
        optimizer_(amp::bind_optimizer(options.optimizer, masters_)) {
    if (masters_.parameters().empty()) {
      fail("the module has no parameters. Register its layers with register_module");
    }
    if (!processes_.alone()) amp::share_first_module(masters_, processes_);
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() {
    masters_.clear_gradients();
    release_pooled_buffers();
  }

  void backward(const std::function<Loss()>& forward, MicroBatch micro_batch) {
    if (window_.had_last) fail("backward() came after the last micro-batch; call step() first");
    masters_.refresh();
    std::optional<RandomState> start;
    // Reading the loss here waits for the device, but after this call its batch is gone.
    if (streak_.may_need_replay(applied_steps_)) start.emplace(module_);
    const Loss loss = run_forward(forward);
    validate(loss);
    if (!window_.open) masters_.clear_gradients();  // Whatever is there was not scaled.
    window_.open = true;
    window_.had_last = micro_batch.last;
    if (loss.count == 0) return;
    const amp::ForeignLeaves foreign(loss.sum, masters_);
    if (!warned_of_leaf_) warned_of_leaf_ = foreign.warn();
    try {
      foreign.unscale_during(scaler_.scale(), [&] { accumulate(loss); });
    } catch (...) {
      close_window();  // Part of a micro-batch's gradient cannot be taken out again.
      throw;
    }
    // After the backward pass, which has freed the activations.
    if (start && !std::isfinite(loss.sum.item<double>())) {
      const Autocast autocast(options_.precision, options_.range_scaling);
      streak_.finder().watch(masters_, forward, start);
    }
  }

  StepResult step() {
    if (!window_.open) fail("step() needs a call to backward() before it");
    const auto close = c10::make_scope_exit([this] { close_window(); });
    masters_.refresh();
    if (!processes_.alone()) join_windows();
    StepResult result = try_update();
    record(result);
    return result;
  }

  std::shared_ptr<void> begin_evaluation() {
    masters_.refresh();
    return std::make_shared<EvaluationScope>(module_, options_);
  }

  void finish() const {
    if (applied_steps_ + skipped_steps_ == 0) {
      throw NumericalError("training ended before its first step. Check that it was given data");
    }
    if (applied_steps_ == 0) {
      streak_.give_up(
          std::format("training ended with no step applied and {} skipped", skipped_steps_), run());
    }
    streak_.check_at_end(run());
    if (const std::optional<std::string> fault = amp::explain_parameters(masters_)) {
      throw NumericalError("training ended with weights that cannot be used. " + *fault);
    }
  }

  int64_t applied_steps() const { return applied_steps_; }
  int64_t skipped_steps() const { return skipped_steps_; }
  double loss_scale() const { return scaler_.scale(); }

  void set_plateaus(int64_t count) { plateaus_ = count; }

  NamedTensors state() const {
    const LossScaler::State& scaler = scaler_.state();
    NamedTensors state{{"mantissa_bits", amp::count_tensor(mantissa_bits(options_.precision))},
                       {"applied_steps", amp::count_tensor(applied_steps_)},
                       {"skipped_steps", amp::count_tensor(skipped_steps_)},
                       {"loss_scaler/scale", at::scalar_tensor(scaler.scale, at::kDouble)},
                       {"loss_scaler/clean_steps", amp::count_tensor(scaler.clean_steps)},
                       {"loss_scaler/overflows", amp::count_tensor(scaler.overflows)}};
    streak_.save(state);
    optimizer_->save(state);
    return state;
  }

  void load_state(NamedTensors tensors) {
    masters_.refresh();
    amp::StateReader state(std::move(tensors));
    if (state.take_count("mantissa_bits") != mantissa_bits(options_.precision)) {
      fail("the state was saved in another precision than {}, so its loss scale does not apply",
           to_string(options_.precision));
    }
    const int64_t applied = state.take_count("applied_steps");
    const int64_t skipped = state.take_count("skipped_steps");
    amp::SkipStreak streak;
    streak.load(state);
    LossScaler scaler = scaler_;
    scaler.load_state({state.take("loss_scaler/scale", {}, at::kDouble).item<double>(),
                       state.take_count("loss_scaler/clean_steps"),
                       state.take_count("loss_scaler/overflows")});
    std::unique_ptr<amp::BoundOptimizer> optimizer =
        amp::bind_optimizer(options_.optimizer, masters_);
    optimizer->load(state);
    state.finish();

    close_window();
    applied_steps_ = applied;
    skipped_steps_ = skipped;
    streak_ = std::move(streak);
    scaler_ = scaler;
    optimizer_ = std::move(optimizer);
  }

 private:
  // The micro-batches since the last step. Their gradients are those of loss_sum * scale /
  // first_count: the total is not known in time, and the first count keeps them the size of a
  // mean's.
  struct Window {
    bool open = false;
    int64_t first_count = 0;
    int64_t count = 0;
    at::Tensor loss_sum;  // fp64. It stays on its device until the step.
    bool had_last = false;
    std::optional<amp::GradientExchange> exchange;
  };

  Loss run_forward(const std::function<Loss()>& forward) {
    const Autocast autocast(options_.precision, options_.range_scaling);
    weights_ahead_.round();
    Loss loss = forward();
    weights_ahead_.remember();
    return loss;
  }

  void accumulate(const Loss& loss) {
    const bool is_first = window_.count == 0;
    if (is_first) window_.first_count = loss.count;
    const at::Tensor sum = loss.sum.to(at::kDouble).reshape({});
    const auto run_backward = [&] {
      sum.backward(at::full_like(sum, scaler_.scale() / static_cast<double>(window_.first_count)));
    };
    if (window_.had_last && !processes_.alone()) {
      exchange().send_during(sum, run_backward);
    } else {
      run_backward();
    }
    amp::collect_gradients(masters_);  // Parts any that share memory before more is added to it.
    // A loss may be a view of a weight, or a buffer that the next pass reuses.
    window_.loss_sum = is_first ? sum.detach().clone() : window_.loss_sum + sum.detach();
    window_.count += loss.count;
  }

  // First counts differ between processes, so each takes its own out.
  amp::GradientExchange& exchange() {
    if (window_.exchange) return *window_.exchange;
    return window_.exchange.emplace(masters_, processes_, static_cast<double>(window_.first_count));
  }

  // Makes the window that of all processes. Whatever follows from it, they then decide alike.
  void join_windows() {
    exchange().finish();
    const at::Tensor& master = masters_.parameters().front().value;
    window_.loss_sum = window_.count > 0 ? to_device(window_.loss_sum, master.device())
                                         : master.new_zeros({}, at::kDouble);
    processes_.communicator()->start_sum(window_.loss_sum)->wait();
    auto count = static_cast<double>(window_.count);
    processes_.add_up(count);
    window_.first_count = 1;
    window_.count = static_cast<int64_t>(count);
  }

  StepResult try_update() {
    const double rate_factor = learning_rate_factor(options_.schedule, applied_steps_,
                                                    optimizer_->learning_rate(), plateaus_);
    StepResult result{.learning_rate = optimizer_->learning_rate() * rate_factor,
                      .loss_scale = scaler_.scale()};
    if (window_.count == 0) {
      result.skip_reason = SkipReason::no_labels;
      return result;
    }

    const auto count = static_cast<double>(window_.count);
    const std::vector<amp::Gradient> gradients = amp::collect_gradients(masters_);
    const amp::Reading reading = amp::read_back(gradients, window_.loss_sum);
    const double loss = reading.loss / count;
    if (!std::isfinite(loss)) {
      result.skip_reason = SkipReason::non_finite_loss;
      return result;
    }
    result.loss = loss;

    if (gradients.empty()) {
      fail(
          "no parameter of the wrapped module has a gradient. Check that the loss comes from that "
          "module, and that nothing clears gradients between backward() and step()");
    }
    const double unscale = static_cast<double>(window_.first_count) / count / scaler_.scale();
    GradientCheck check = amp::check_gradients(gradients, reading, unscale);
    if (!check.norm) {
      result.skip_reason = SkipReason::overflow;
      result.overflow_in = std::move(check.overflow_in);
      return result;
    }

    const double clip = amp::clip_factor(*check.norm, options_.max_grad_norm);
    optimizer_->update(gradients, unscale * clip, rate_factor);
    result.applied = true;
    result.grad_norm = check.norm;
    return result;
  }

  void record(const StepResult& result) {
    if (result.applied) {
      ++applied_steps_;
      streak_ = {};
      scaler_.record_clean_step();
      return;
    }
    ++skipped_steps_;
    streak_.add(result);
    if (result.skip_reason == SkipReason::overflow) {
      streak_.check_overflow(run());
      scaler_.record_overflow(result.overflow_in);
    }
    streak_.check_length(run());
  }

  amp::SkipStreak::Run run() const { return {options_, masters_, processes_, scaler_.scale()}; }

  void close_window() {
    window_ = {};
    masters_.clear_gradients();
  }

  torch::nn::Module& module_;
  MixedPrecisionOptions options_;
  Processes processes_;
  LossScaler scaler_;
  MasterWeights masters_;
  std::unique_ptr<amp::BoundOptimizer> optimizer_;
  ops::WeightsAhead weights_ahead_;
  Window window_;
  amp::SkipStreak streak_;
  int64_t applied_steps_ = 0;
  int64_t plateaus_ = 0;
  int64_t skipped_steps_ = 0;
  bool warned_of_leaf_ = false;
};

MixedPrecision::MixedPrecision(torch::nn::Module& module, const MixedPrecisionOptions& options)
    : impl_(std::make_unique<Impl>(module, options)) {}
MixedPrecision::MixedPrecision(MixedPrecision&& other) noexcept = default;
MixedPrecision& MixedPrecision::operator=(MixedPrecision&& other) noexcept = default;
MixedPrecision::~MixedPrecision() = default;

void MixedPrecision::backward(const std::function<Loss()>& forward, MicroBatch micro_batch) {
  impl_->backward(forward, micro_batch);
}

void MixedPrecision::backward(const std::function<at::Tensor()>& forward, MicroBatch micro_batch) {
  impl_->backward([&] { return Loss{forward()}; }, micro_batch);
}

StepResult MixedPrecision::step() {
  return impl_->step();
}

std::shared_ptr<void> MixedPrecision::begin_evaluation() {
  return impl_->begin_evaluation();
}

void MixedPrecision::finish() const {
  impl_->finish();
}

int64_t MixedPrecision::applied_steps() const {
  return impl_->applied_steps();
}

int64_t MixedPrecision::skipped_steps() const {
  return impl_->skipped_steps();
}

double MixedPrecision::loss_scale() const {
  return impl_->loss_scale();
}

void MixedPrecision::set_plateaus(int64_t count) {
  amp::check_option(count >= 0, "count", count, "0 or more");
  impl_->set_plateaus(count);
}

NamedTensors MixedPrecision::state() const {
  return impl_->state();
}

void MixedPrecision::load_state(NamedTensors state) {
  impl_->load_state(std::move(state));
}

}  // namespace mezzo
