#include "train/commands.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <torch/version.h>

#include <algorithm>
#include <cstdlib>
#include <format>
#include <istream>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "io/files/json_file.h"
#include "mezzo/core/log.h"
#include "mezzo/core/nccl_communicator.h"
#include "mezzo/io/tokenizer.h"
#include "tasks/registry.h"
#include "tasks/task.h"
#include "train/device_choice.h"
#include "train/inference.h"
#include "train/machine.h"
#include "train/output_folder.h"
#include "train/trainer.h"

namespace mezzo::train {
namespace {

struct Run {
  Precision precision;
  Processes processes;
  std::unique_ptr<tasks::Task> task;
};

// The processes on this machine.
struct Neighbours {
  explicit Neighbours(const Processes& processes) {
    const std::string host = host_name();
    const std::vector<std::string> hosts = processes.gather(std::vector{host});
    count = static_cast<int>(std::ranges::count(hosts, host));
    rank = static_cast<int>(std::count(hosts.begin(), hosts.begin() + processes.rank(), host));
  }

  int count;
  int rank;
};

// Processes on one machine would otherwise each take all of its cores.
int default_threads(const Neighbours& neighbours) {
  const bool is_set = std::getenv("OMP_NUM_THREADS") != nullptr;
  return is_set || neighbours.count == 1 ? at::get_num_threads() : share_of_cores(neighbours.count);
}

// Processes that differ in their device or its precision would wait for each other forever.
void require_alike(const Processes& processes, Precision precision, bool on_gpu) {
  const std::vector<std::string> all = processes.gather(
      std::vector{std::format("{} on {}", to_string(precision), on_gpu ? "a GPU" : "the CPU")});
  const auto other = std::ranges::find_if(all, [&](const auto& own) { return own != all[0]; });
  if (other == all.end()) return;
  fail("rank 0 would run in {}, but rank {} in {}. Pass --device and a precision that all have",
       all[0], other - all.begin(), *other);
}

// NCCL takes one process for each GPU.
void require_own_gpu(const Processes& processes, const ops::Gpu& gpu) {
  const std::vector<std::string> all = processes.gather(std::vector{host_name() + gpu.uuid});
  for (auto later = all.begin(); later != all.end(); ++later) {
    const auto first = std::ranges::find(all, *later);
    if (first == later) continue;
    fail(
        "ranks {} and {} would share a GPU. Start one process for each GPU, with no number in "
        "--device, or pass --device cpu",
        first - all.begin(), later - all.begin());
  }
}

Run prepare(const tasks::Options& job, const RunOptions& options, Processes processes) {
  const Neighbours neighbours(processes);
  // LibTorch would otherwise size its thread team at its first parallel operation.
  at::set_num_threads(options.threads.value_or(default_threads(neighbours)));
  const std::optional<ops::Gpu> gpu = choose_gpu(options.device, neighbours.rank);
  const Precision precision = choose_precision(options, gpu);
  require_alike(processes, precision, gpu.has_value());
  if (gpu) require_own_gpu(processes, *gpu);
  std::unique_ptr<tasks::Task> task = tasks::make_task(job);
  if (gpu) {
    task->model().to(gpu->device);
    if (!processes.alone()) processes = Processes(with_nccl(processes.communicator(), gpu->device));
  }
  log(LogLevel::info,
      std::format(
          "running in {}{}", describe_run(precision, options, gpu),
          processes.alone() ? "" : std::format(", in each of {} processes", processes.size())));
  return {precision, std::move(processes), std::move(task)};
}

}  // namespace

void run_train(const tasks::Options& job, const RunOptions& run, const TrainOptions& options,
               const std::shared_ptr<Communicator>& job_processes, std::ostream& out) {
  const bool writes = Processes(job_processes).rank() == 0;
  if (writes) check_output_folder(options.output_dir, options.overwrite_output_dir);
  at::manual_seed(options.seed);
  const auto [precision, processes, task] = prepare(job, run, Processes(job_processes));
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
  const auto [precision, processes, task] = prepare(job, run, Processes(job_processes));
  const nlohmann::json results = evaluate(*task, precision, run, processes);
  if (processes.rank() == 0) out << results.dump() << '\n';
}

void run_predict(const tasks::Options& job, const RunOptions& run,
                 const std::shared_ptr<Communicator>& job_processes, std::ostream& out) {
  const auto [precision, processes, task] = prepare(job, run, Processes(job_processes));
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
