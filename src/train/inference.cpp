#include "train/inference.h"

#include <ATen/core/grad_mode.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <format>
#include <functional>
#include <iterator>
#include <map>
#include <numeric>
#include <ostream>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "io/files/json_line.h"
#include "io/files/status_line.h"
#include "mezzo/amp/diagnosis.h"
#include "mezzo/core/autocast.h"
#include "mezzo/core/errors.h"
#include "train/loop/data_order.h"
#include "train/loop/interrupt.h"

namespace mezzo::train {
namespace {

enum class Extent : std::uint8_t { first_batch, all };

class ModelPass final : public EvaluationPass {
 public:
  ModelPass(torch::nn::Module& model, const Runtime& runtime, const TrainerOptions& options,
            Extent extent)
      : model_(model),
        precision_(runtime.eval_precision),
        options_(options),
        processes_(runtime.processes),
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

    std::vector<Rows> batches = split_rows(order, options_.per_device_eval_batch_size);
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
        throw NumericalError(std::format(
            "the model's output is not finite for {} {} to {}. {}", what,
            earlier_ + rows.front() + 1, earlier_ + done,
            explain_non_finite(model_, [&] { run(rows); }, precision_, options_.range_scaling)));
      }
      then();
      if (extent_ == Extent::first_batch || processes_.rank() > 0) continue;

      const int64_t total = own.back().back() + 1;
      const double share = static_cast<double>(done) / static_cast<double>(total);
      const std::chrono::duration<double> elapsed = Clock::now() - start;
      status_.show(std::format("{} {}/{} {}, {}",
                               status_.on_terminal() ? io::format_bar(share) : "running",
                               earlier_ + done, earlier_ + total, what,
                               io::format_time_left(share, 1 - share, elapsed.count())));
    }
  }

  const Processes& processes() const override { return processes_; }

  void show_classes(const std::vector<std::string>& classes, const std::vector<int64_t>& actual,
                    const std::vector<int64_t>& predicted) override {
    const auto is_class = [&](int64_t id) { return id >= 0 && id < std::ssize(classes); };
    if (actual.size() != predicted.size() || !std::ranges::all_of(actual, is_class) ||
        !std::ranges::all_of(predicted, is_class)) {
      fail("show_classes needs an actual and a predicted class for each record, from 0 to {}",
           std::ssize(classes) - 1);
    }
    std::map<std::pair<int64_t, int64_t>, int64_t> counts;
    for (size_t i = 0; i < actual.size(); ++i) ++counts[{actual[i], predicted[i]}];
    // Only classes that occur, so that the size follows the file's and not the model's.
    confusion_ = nlohmann::json::object();
    for (const auto& [cell, count] : counts)
      confusion_[classes[cell.first]][classes[cell.second]] = count;
  }

  const nlohmann::json& confusion() const { return confusion_; }

  // In messages, later records are numbered after so many more.
  void count_from(int64_t records) { earlier_ += records; }

  void clear_status() { status_.clear(); }

 private:
  torch::nn::Module& model_;
  Precision precision_;
  const TrainerOptions& options_;
  const Processes& processes_;
  Extent extent_;
  int64_t earlier_ = 0;
  at::NoGradGuard no_grad_;
  Autocast autocast_;
  io::StatusLine status_;
  nlohmann::json confusion_;
};

nlohmann::json score(Task& task, const Runtime& runtime, const TrainerOptions& options,
                     Extent extent) {
  ModelPass pass(task.model(), runtime, options, extent);
  // An undefined metric is NaN, which JSON writes as null.
  nlohmann::json results{{"eval_samples", task.size(Split::validation)}};
  const nlohmann::json facts = facts_of(task, Split::validation);
  for (const auto& [name, value] : facts.items()) results["eval_" + name] = value;
  for (const auto& [name, value] : task.evaluate(pass)) results["eval_" + name] = value;
  if (!pass.confusion().is_null()) results[kConfusionKey] = pass.confusion();
  return results;
}

}  // namespace

nlohmann::json facts_of(const Task& task, Split split) {
  nlohmann::json facts = nlohmann::json::object();
  for (const auto& [name, fact] : task.facts(split)) {
    facts[name] = std::visit([](const auto& value) { return nlohmann::json(value); }, fact);
  }
  return facts;
}

nlohmann::json evaluate(Task& task, const Runtime& runtime, const TrainerOptions& options) {
  return score(task, runtime, options, Extent::all);
}

nlohmann::json rehearse(Task& task, const Runtime& runtime, const TrainerOptions& options) {
  return score(task, runtime, options, Extent::first_batch);
}

Evaluation evaluation_of(nlohmann::json results) {
  results.erase(kConfusionKey);
  constexpr std::string_view kEval = "eval_";
  Evaluation evaluation{.json = io::without_control_codes(results.dump())};
  for (const auto& [name, value] : results.items()) {
    if (value.is_number_float()) evaluation.metrics[name.substr(kEval.size())] = value;
  }
  return evaluation;
}

void predict(Task& task, const Runtime& runtime, const TrainerOptions& options, std::ostream& out) {
  ModelPass pass(task.model(), runtime, options, Extent::all);
  const Processes& processes = runtime.processes;
  task.begin_prediction(pass);
  const auto write = [&](const std::vector<std::string>& lines) {
    pass.clear_status();
    for (const std::string& line : lines) out << io::without_control_codes(line) << '\n';
    if (!out.flush()) throw std::runtime_error("cannot write the predictions");
  };
  // Rank 0 has the first records, and writes them as they come. The others' follow.
  std::vector<std::string> batch;
  std::vector<std::string> held;
  const auto deliver = [&] {
    if (processes.rank() == 0) {
      write(batch);
    } else {
      std::ranges::move(batch, std::back_inserter(held));
    }
  };
  const auto run = [&](Rows rows) { batch = task.predict(rows); };
  for (bool has_more = true; has_more; has_more = task.read_more()) {
    pass.each_batch("records", task.size(Split::test), run, deliver);
    const std::vector<std::string> others = processes.gather(std::exchange(held, {}));
    if (processes.rank() == 0) write(others);
    pass.count_from(task.size(Split::test));
  }
}

}  // namespace mezzo::train
