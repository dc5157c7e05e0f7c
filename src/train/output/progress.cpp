#include "train/output/progress.h"

#include <cerrno>
#include <format>
#include <numeric>
#include <string>
#include <system_error>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "io/files/file.h"
#include "io/files/json_file.h"
#include "mezzo/core/log.h"
#include "train/output/run_files.h"

namespace mezzo::train {
namespace {

std::string line_of(const Step& step, int64_t applied) {
  using Line = nlohmann::ordered_json;
  const auto or_null = [](std::optional<double> value) { return value ? Line(*value) : Line(); };
  Line line{{"step", applied},
            {"loss", or_null(step.loss)},
            {"grad_norm", or_null(step.grad_norm)},
            {"learning_rate", step.learning_rate},
            {"loss_scale", step.loss_scale},
            {"tokens", step.tokens},
            {"seconds", step.seconds}};
  if (!step.skipped.empty()) line["skipped"] = step.skipped;
  if (!step.overflow_in.empty()) line["overflow_in"] = step.overflow_in;
  return line.dump();
}

Step step_of(const nlohmann::json& line) {
  const auto unless_null = [&](const char* key) {
    return line.at(key).is_null() ? std::nullopt : std::optional(line.at(key).get<double>());
  };
  return {.loss = unless_null("loss"),
          .grad_norm = unless_null("grad_norm"),
          .learning_rate = line.at("learning_rate"),
          .loss_scale = line.at("loss_scale"),
          .tokens = line.at("tokens"),
          .seconds = line.at("seconds"),
          .skipped = line.value("skipped", ""),
          .overflow_in = line.value("overflow_in", "")};
}

}  // namespace

Progress::Lines::Lines(std::filesystem::path file)
    : path(std::move(file)), stream(path, std::ios::in | std::ios::out | std::ios::trunc) {
  if (!stream) throw_write_error();
}

void Progress::Lines::append(const std::string& line) {
  if (!(stream << line << '\n' << std::flush)) throw_write_error();
}

void Progress::Lines::throw_write_error() const {
  throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
}

Progress::Progress(const std::filesystem::path& folder, Plan plan)
    : metrics_(folder / kMetricsFile), steps_(folder / kStepsFile), plan_(std::move(plan)) {}

void Progress::add(const Step& step) {
  if (count(step)) log(LogLevel::info, write_metrics());
  show(step);
}

void Progress::replay(const std::filesystem::path& steps_file) {
  std::ifstream lines(steps_file);
  if (!lines) fail("cannot read {}", steps_file.string());
  for (std::string line; std::getline(lines, line);) {
    if (count(step_of(io::parse_json(line, steps_file.string())))) write_metrics();
  }
}

// From the open file, which is still there if someone has removed its name.
void Progress::copy_steps(const std::filesystem::path& destination) {
  io::AtomicFile copy(destination);
  steps_.stream.seekg(0);
  std::string piece(size_t{1} << 16U, '\0');
  while (const std::streamsize size =
             steps_.stream.rdbuf()->sgetn(piece.data(), std::ssize(piece))) {
    copy.write(std::string_view(piece).substr(0, size));
  }
  steps_.stream.seekp(0, std::ios::end);
  copy.commit();
}

void Progress::flush() {
  if (unlogged_steps_ > 0 && plan_.logging_strategy != Strategy::no)
    log(LogLevel::info, write_metrics());
}

bool Progress::count(const Step& step) {
  tokens_ += step.tokens;
  seconds_ = step.seconds;
  if (step.skipped.empty()) {
    ++applied_;
    ++unlogged_steps_;
    losses_.push_back(step.loss.value_or(0));
    unlogged_loss_sum_ += step.loss.value_or(0);
    last_applied_ = step;
  } else {
    ++skipped_;
  }
  steps_.append(line_of(step, applied_));
  if (unlogged_steps_ == 0) return false;
  if (applied_ == 1 && plan_.logs_first_step) return true;
  const Position position{.step = applied_,
                          .ends_epoch = (applied_ + skipped_) % plan_.steps_per_epoch == 0};
  return Cadence{plan_.logging_strategy, plan_.logging_steps}.is_due(position);
}

double Progress::mean_loss() const {
  return std::accumulate(losses_.begin(), losses_.end(), 0.0) / static_cast<double>(applied_);
}

std::string Progress::write_metrics() {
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
  metrics_.append(line.dump());
  if (events_ != nullptr) {
    Metrics values = line;
    values.erase("step");
    events_->add(applied_, "train", values);
  }
  return std::format("step {}: loss {:.4g}, grad norm {:.3g}, lr {:.3g}, scale {:g}, skips {}",
                     applied_, loss, grad_norm, last_applied_.learning_rate,
                     last_applied_.loss_scale, skipped_);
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
