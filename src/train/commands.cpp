#include "train/commands.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <torch/version.h>

#include <algorithm>
#include <cstdlib>
#include <format>
#include <istream>
#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "io/files/json_file.h"
#include "mezzo/core/log.h"
#include "mezzo/io/tokenizer.h"
#include "tasks/registry.h"
#include "tasks/task.h"
#include "train/inference.h"
#include "train/machine.h"
#include "train/output_folder.h"
#include "train/trainer.h"

namespace mezzo::train {
namespace {

struct Run {
  Precision precision;
  std::unique_ptr<tasks::Task> task;
};

// Processes on one machine would otherwise each take all of its cores.
int default_threads(const Processes& processes) {
  if (processes.alone()) return at::get_num_threads();
  const std::string host = host_name();
  const auto neighbours = std::ranges::count(processes.gather(std::vector{host}), host);
  return std::getenv("OMP_NUM_THREADS") != nullptr ? at::get_num_threads()
                                                   : share_of_cores(static_cast<int>(neighbours));
}

Run prepare(const tasks::Options& job, const RunOptions& options, const Processes& processes) {
  // LibTorch would otherwise size its thread team at its first parallel operation.
  at::set_num_threads(options.threads ? *options.threads : default_threads(processes));
  Run run{.precision = choose_precision(options), .task = tasks::make_task(job)};
  log(LogLevel::info,
      std::format(
          "running in {}{}", describe_run(run.precision, options),
          processes.alone() ? "" : std::format(", in each of {} processes", processes.size())));
  return run;
}

}  // namespace

void run_train(const tasks::Options& job, const RunOptions& run, const TrainOptions& options,
               const std::shared_ptr<Communicator>& job_processes, std::ostream& out) {
  const Processes processes(job_processes);
  const bool writes = processes.rank() == 0;
  if (writes) check_output_folder(options.output_dir, options.overwrite_output_dir);
  at::manual_seed(options.seed);
  const auto [precision, task] = prepare(job, run, processes);
  const bool validates = !job.validation_file.empty();
  const nlohmann::json rehearsal =
      validates ? rehearse(*task, precision, run, processes) : nlohmann::json();
  nlohmann::json results = fit(*task, precision, run, options, processes, rehearsal);
  if (!validates) return;

  if (results.is_null()) results = evaluate(*task, precision, run, processes);
  if (!writes) return;
  io::write_json(options.output_dir / kEvalResultsFile, results);
  out << results.dump() << '\n';
}

void run_evaluate(const tasks::Options& job, const RunOptions& run,
                  const std::shared_ptr<Communicator>& job_processes, std::ostream& out) {
  const Processes processes(job_processes);
  const auto [precision, task] = prepare(job, run, processes);
  const nlohmann::json results = evaluate(*task, precision, run, processes);
  if (processes.rank() == 0) out << results.dump() << '\n';
}

void run_predict(const tasks::Options& job, const RunOptions& run,
                 const std::shared_ptr<Communicator>& job_processes, std::ostream& out) {
  const Processes processes(job_processes);
  const auto [precision, task] = prepare(job, run, processes);
  predict(*task, precision, run, processes, out);
}

void run_tokenize(const tasks::Options& job, std::istream& in, std::ostream& out) {
  const Tokenizer tokenizer = Tokenizer::from_pretrained(job.model);
  for (std::string line; out && std::getline(in, line);) {
    out << nlohmann::json(tokenizer.encode(line, job.settings.max_seq_length).ids).dump() << '\n';
  }
}

void run_info(std::ostream& out) {
  at::init_num_threads();
  out << std::format("mezzo: {}\nLibTorch: {}\n{}", MEZZO_VERSION, TORCH_VERSION,
                     describe_machine());
}

}  // namespace mezzo::train
