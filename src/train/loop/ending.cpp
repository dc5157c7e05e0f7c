#include "train/loop/ending.h"

#include <algorithm>
#include <format>
#include <numeric>
#include <utility>
#include "base/fail.h"

namespace mezzo::train {
namespace {

double mean_of(std::span<const double> values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

// Only the first loss precedes every update. It is one batch's, so the margin is wide.
bool is_far_above(double loss, double first) {
  return loss > 2 * first + 1;
}

}  // namespace

std::string Ending::text() const {
  std::string all;
  for (const std::string& remark : remarks) all += (all.empty() ? "" : ". ") + remark;
  return all;
}

Ending describe_ending(const Plan& plan, std::span<const double> losses,
                       const std::string& stopped_as) {
  Ending ending;
  const auto add = [&](const char* kind, std::string remark) {
    if (ending.remarks.empty()) ending.kind = kind;
    ending.remarks.push_back(std::move(remark));
  };
  const int64_t steps = std::ssize(losses);
  const double mean = mean_of(losses);
  const double last_tenth = mean_of(losses.last((losses.size() + 9) / 10));
  if (is_far_above(std::max(mean, last_tenth), losses.front())) {
    add("loss_rose", message("The loss rose from {:.3g} at the first step to a mean of {:.3g}, "
                             "and {:.3g} at the end, so the run has probably diverged: try a "
                             "lower @learning_rate",
                             losses.front(), mean, last_tenth));
  }
  if (!stopped_as.empty()) {
    add("stopped_early",
        std::format("Stopped early, at step {} of {}, as {}", steps, plan.steps(), stopped_as));
  }
  if (const int64_t warmup = plan.schedule.warmup_steps; warmup >= steps) {
    add("in_warmup",
        message("The warm-up of {} steps outlasted the run, so the learning rate reached only "
                "{:.2g}% of @learning_rate",
                warmup, 100 * static_cast<double>(steps - 1) / static_cast<double>(warmup)));
  }
  return ending;
}

}  // namespace mezzo::train
