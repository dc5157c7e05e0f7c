#include "train/inference.h"

#include <ATen/core/grad_mode.h>

#include <chrono>
#include <format>
#include <functional>
#include <numeric>
#include <ostream>
#include <stdexcept>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "amp/fault_finder.h"
#include "io/files/status_line.h"
#include "mezzo/core/autocast.h"
#include "mezzo/core/errors.h"
#include "train/data_order.h"

namespace mezzo::train {
namespace {

// Runs the batch again to find where it went wrong.
std::string explain_fault(tasks::Task& task, const Batch& batch, Precision precision,
                          bool range_scaling) {
  const MasterWeights masters(task.model());
  amp::FaultFinder finder;
  finder.watch(masters, [&] { return Loss{task.outputs(batch)}; });
  return finder.explain(masters, precision, range_scaling);
}

// Hands `use` each batch of a split, in order, with the model's outputs.
void run_model(tasks::Task& task, tasks::Split split, Precision precision,
               const RunOptions& options, io::StatusLine& status,
               const std::function<void(const Batch&, const at::Tensor&)>& use) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  const tasks::Dataset& records = task.records(split);
  std::vector<int64_t> order(records.size());
  std::iota(order.begin(), order.end(), 0);

  task.model().eval();
  const at::NoGradGuard no_grad;
  const Autocast autocast(precision, options.range_scaling);
  for (const Rows rows : split_rows(order, options.eval_batch_size)) {
    const Batch batch = records.batch(rows);
    const at::Tensor outputs = task.outputs(batch);
    const int64_t done = rows.back() + 1;
    if (!outputs.isfinite().all().item<bool>()) {
      throw NumericalError(
          std::format("the model's output is not finite for records {} to {}. {}", rows.front() + 1,
                      done, explain_fault(task, batch, precision, options.range_scaling)));
    }
    use(batch, outputs);

    const double share = static_cast<double>(done) / static_cast<double>(records.size());
    const std::chrono::duration<double> elapsed = Clock::now() - start;
    status.show(std::format(
        "{} {}/{} records, {}", status.on_terminal() ? io::format_bar(share) : "running", done,
        records.size(), io::format_time_left(share, 1 - share, elapsed.count())));
  }
}

}  // namespace

nlohmann::json evaluate(tasks::Task& task, Precision precision, const RunOptions& options) {
  const auto scorer = task.scorer();
  io::StatusLine status;
  run_model(task, tasks::Split::validation, precision, options, status,
            [&](const Batch& batch, const at::Tensor& outputs) { scorer->add(batch, outputs); });

  // An undefined metric is NaN, which JSON writes as null.
  nlohmann::json results{{"eval_samples", task.records(tasks::Split::validation).size()}};
  for (const auto& [name, value] : scorer->metrics()) results["eval_" + name] = value;
  return results;
}

void predict(tasks::Task& task, Precision precision, const RunOptions& options, std::ostream& out) {
  io::StatusLine status;
  run_model(task, tasks::Split::test, precision, options, status,
            [&](const Batch&, const at::Tensor& outputs) {
              status.clear();
              for (const std::string& line : task.predictions(outputs)) out << line << '\n';
              if (!out.flush()) throw std::runtime_error("cannot write the predictions");
            });
}

}  // namespace mezzo::train
