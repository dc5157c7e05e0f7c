#include "train/commands.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <torch/version.h>

#include <format>
#include <istream>
#include <memory>
#include <ostream>
#include <string>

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

Run prepare(const tasks::Options& job, const RunOptions& options) {
  // LibTorch would otherwise size its thread team at its first parallel operation.
  at::set_num_threads(options.threads.value_or(at::get_num_threads()));
  Run run{.precision = choose_precision(options), .task = tasks::make_task(job)};
  log(LogLevel::info, std::format("running in {}", describe_run(run.precision, options)));
  return run;
}

}  // namespace

void run_train(const tasks::Options& job, const RunOptions& run, const TrainOptions& options,
               std::ostream& out) {
  check_output_folder(options.output_dir, options.overwrite_output_dir);
  at::manual_seed(options.seed);
  const auto [precision, task] = prepare(job, run);
  const bool validates = !job.validation_file.empty();
  const nlohmann::json rehearsal = validates ? rehearse(*task, precision, run) : nlohmann::json();
  nlohmann::json results = fit(*task, precision, run, options, rehearsal);
  if (!validates) return;

  if (results.is_null()) results = evaluate(*task, precision, run);
  io::write_json(options.output_dir / kEvalResultsFile, results);
  out << results.dump() << '\n';
}

void run_evaluate(const tasks::Options& job, const RunOptions& run, std::ostream& out) {
  const auto [precision, task] = prepare(job, run);
  out << evaluate(*task, precision, run).dump() << '\n';
}

void run_predict(const tasks::Options& job, const RunOptions& run, std::ostream& out) {
  const auto [precision, task] = prepare(job, run);
  predict(*task, precision, run, out);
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
