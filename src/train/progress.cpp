#include "train/progress.h"

#include <cerrno>
#include <format>
#include <string>
#include <system_error>
#include <utility>

#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "mezzo/core/log.h"

namespace mezzo::train {

Progress::Progress(std::filesystem::path metrics_file, const Plan& plan)
    : path_(std::move(metrics_file)), file_(path_), plan_(plan) {
  if (!file_) fail("cannot write {}", path_.string());
}

void Progress::add(const Step& step) {
  tokens_ += step.tokens;
  seconds_ = step.seconds;
  if (step.applied) {
    ++applied_;
    ++unlogged_steps_;
    loss_sum_ += step.loss.value_or(0);
    unlogged_loss_sum_ += step.loss.value_or(0);
    last_applied_ = step;
    if (unlogged_steps_ == plan_.logging_steps) flush();
  } else {
    ++skipped_;
  }
  show(step);
}

void Progress::flush() {
  if (unlogged_steps_ == 0) return;
  const double loss =
      std::exchange(unlogged_loss_sum_, 0) / static_cast<double>(std::exchange(unlogged_steps_, 0));
  const double grad_norm = last_applied_.grad_norm.value_or(0);
  const nlohmann::ordered_json line{{"step", applied_},
                                    {"loss", loss},
                                    {"grad_norm", grad_norm},
                                    {"learning_rate", last_applied_.learning_rate},
                                    {"loss_scale", last_applied_.loss_scale},
                                    {"skipped_steps", skipped_},
                                    {"tokens", tokens_},
                                    {"seconds", seconds_}};
  file_ << line.dump() << '\n' << std::flush;
  if (!file_) throw std::system_error(errno, std::generic_category(), path_.string());

  log(LogLevel::info,
      std::format("step {}: loss {:.4g}, grad norm {:.3g}, lr {:.3g}, scale {:g}, skips {}",
                  applied_, loss, grad_norm, last_applied_.learning_rate, last_applied_.loss_scale,
                  skipped_));
}

void Progress::show(const Step& step) {
  const int64_t done = plan_.steps_done(applied_, skipped_);
  const auto share = static_cast<double>(done) / static_cast<double>(plan_.steps());
  // Short enough for 80 columns.
  status_.show(std::format("{} {}/{} loss {} scale {:g} skips {} {:.0f} tok/s {}",
                           status_.on_terminal() ? io::format_bar(share, 10) : "training", done,
                           plan_.steps(), step.loss ? std::format("{:#.3g}", *step.loss) : "-",
                           step.loss_scale, skipped_, tokens_per_second(),
                           io::format_time_left(share, 1 - share, seconds_)));
}

}  // namespace mezzo::train
