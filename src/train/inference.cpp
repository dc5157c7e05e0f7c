#include "train/inference.h"

#include <ATen/core/grad_mode.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <format>
#include <functional>
#include <iterator>
#include <numeric>
#include <ostream>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "amp/fault_finder.h"
#include "io/files/json_line.h"
#include "io/files/status_line.h"
#include "mezzo/core/autocast.h"
#include "mezzo/core/errors.h"
#include "train/data_order.h"
#include "train/interrupt.h"

namespace mezzo::train {
namespace {

enum class Extent : std::uint8_t { first_batch, all };

class ModelPass final : public tasks::Pass {
 public:
  ModelPass(torch::nn::Module& model, const Stage& stage, Extent extent)
      : model_(model),
        precision_(stage.eval_precision()),
        options_(stage.options),
        processes_(stage.processes),
        extent_(extent),
        autocast_(precision_, options_.range_scaling) {
    model.eval();
  }

  void each_batch(std::string_view what, int64_t size,
                  const std::function<void(Rows)>& run) override {
    each_batch(what, size, run, [] {});
  }

  // `then` follows each batch that succeeds, and is never part of a replay.
  void each_batch(std::string_view what, int64_t size, const std::function<void(Rows)>& run,
                  const std::function<void()>& then) {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    std::vector<int64_t> order(size);
    std::iota(order.begin(), order.end(), 0);

    std::vector<Rows> batches = split_rows(order, options_.eval_batch_size);
    if (extent_ == Extent::first_batch && !batches.empty()) batches.resize(1);
    const auto [first, count] = processes_.share_of(std::ssize(batches));
    const std::span<const Rows> own = std::span(batches).subspan(first, count);
    for (const Rows rows : own) {
      // Several processes can only stop together, between steps.
      if (processes_.alone()) InterruptGuard::throw_if_pending();
      const int64_t done = rows.back() + 1;
      try {
        run(rows);
      } catch (const NumericalError&) {
        throw NumericalError(std::format("the model's output is not finite for {} {} to {}. {}",
                                         what, rows.front() + 1, done, explain_fault(run, rows)));
      }
      then();
      if (extent_ == Extent::first_batch || processes_.rank() > 0) continue;

      const int64_t total = own.back().back() + 1;
      const double share = static_cast<double>(done) / static_cast<double>(total);
      const std::chrono::duration<double> elapsed = Clock::now() - start;
      status_.show(
          std::format("{} {}/{} {}, {}", status_.on_terminal() ? io::format_bar(share) : "running",
                      done, total, what, io::format_time_left(share, 1 - share, elapsed.count())));
    }
  }

  const Processes& processes() const override { return processes_; }

  void clear_status() { status_.clear(); }

 private:
  // Runs the batch again to find where it went wrong.
  std::string explain_fault(const std::function<void(Rows)>& run, Rows rows) const {
    const MasterWeights masters(model_);
    amp::FaultFinder finder;
    finder.watch(masters, [&] {
      run(rows);
      return Loss{};
    });
    return finder.explain(masters, precision_, options_.range_scaling);
  }

  torch::nn::Module& model_;
  Precision precision_;
  const RunOptions& options_;
  const Processes& processes_;
  Extent extent_;
  at::NoGradGuard no_grad_;
  Autocast autocast_;
  io::StatusLine status_;
};

nlohmann::json score(tasks::Task& task, const Stage& stage, Extent extent) {
  ModelPass pass(task.model(), stage, extent);
  // An undefined metric is NaN, which JSON writes as null.
  nlohmann::json results{{"eval_samples", task.size(tasks::Split::validation)}};
  const nlohmann::json facts = facts_of(task, tasks::Split::validation);
  for (const auto& [name, value] : facts.items()) results["eval_" + name] = value;
  for (const auto& [name, value] : task.evaluate(pass)) results["eval_" + name] = value;
  return results;
}

}  // namespace

nlohmann::json facts_of(const tasks::Task& task, tasks::Split split) {
  nlohmann::json facts = nlohmann::json::object();
  task.describe_input(split, facts);
  task.notes().describe(split, facts);
  return facts;
}

nlohmann::json evaluate(tasks::Task& task, const Stage& stage) {
  return score(task, stage, Extent::all);
}

nlohmann::json rehearse(tasks::Task& task, const Stage& stage) {
  return score(task, stage, Extent::first_batch);
}

void predict(tasks::Task& task, const Stage& stage, std::ostream& out) {
  ModelPass pass(task.model(), stage, Extent::all);
  const Processes& processes = stage.processes;
  task.begin_prediction(pass);
  const auto write = [&](const std::vector<std::string>& lines) {
    pass.clear_status();
    for (const std::string& line : lines) out << io::without_control_codes(line) << '\n';
    if (!out.flush()) throw std::runtime_error("cannot write the predictions");
  };
  // Rank 0 has the first records, and writes them as they come. The others' follow at the end.
  std::vector<std::string> batch;
  std::vector<std::string> held;
  const auto deliver = [&] {
    if (processes.rank() == 0) {
      write(batch);
    } else {
      std::ranges::move(batch, std::back_inserter(held));
    }
  };
  const auto run = [&](Rows rows) {
    batch = task.predict(rows);
    for (size_t i = 0; i < rows.size(); ++i) batch[i] = task.notes().identify(rows[i], batch[i]);
  };
  pass.each_batch("records", task.size(tasks::Split::test), run, deliver);
  held = processes.gather(std::move(held));
  if (processes.rank() == 0) write(held);
}

}  // namespace mezzo::train
