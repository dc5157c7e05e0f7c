#include "train/commands.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <torch/version.h>

#include <format>
#include <istream>
#include <memory>
#include <optional>
#include <ostream>
#include <string>

#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "io/files/json_line.h"
#include "mezzo/core/errors.h"
#include "mezzo/io/tokenizer.h"
#include "report/report.h"
#include "tasks/registry.h"
#include "train/check.h"
#include "train/inference.h"
#include "train/machine.h"
#include "train/output_folder.h"
#include "train/run_files.h"
#include "train/stage.h"
#include "train/trainer.h"

namespace mezzo::train {

void run_train(tasks::Options job, const RunOptions& run, const TrainOptions& options,
               const std::shared_ptr<Communicator>& job_processes, std::ostream& out) {
  std::optional<OutputFolder> folder;
  if (Processes(job_processes).rank() == 0) {
    folder.emplace(options.output_dir, options.overwrite_output_dir);
  }
  const Stage stage = set_stage(run, job_processes);
  const std::filesystem::path checkpoint = options.resumes() ? chosen_checkpoint(options) : "";
  job.settings.task = tasks::task_of(options.resumes() ? resumed_job(job, checkpoint) : job);
  Recipe recipe = make_recipe(job, run, options,
                              {to_string(stage.precision), to_string(stage.eval_precision()),
                               stage.processes.size(), stage.description});
  std::optional<Resume> resume;
  if (options.resumes()) resume = open_checkpoint(checkpoint, recipe);
  const std::string id = resume ? resume->run : new_run_id();
  if (folder) folder->claim(id, checkpoint);
  at::manual_seed(options.seed);
  std::unique_ptr<tasks::Task> task;
  const Recipe pipes = add_pipes(
      recipe, [&] { task = load_task(resume ? resumed_job(job, checkpoint) : job, stage); });
  if (resume) check_pipes_continue(resume->recipe, pipes, !resume->evaluations.empty(), checkpoint);
  const nlohmann::json results = fit({*task, !job.validation_file.empty(), stage, options, recipe,
                                      resume, id, folder ? &*folder : nullptr});
  if (folder && !results.is_null()) out << io::without_control_codes(results.dump()) << '\n';
}

void run_evaluate(const tasks::Options& job, const RunOptions& run,
                  const std::shared_ptr<Communicator>& job_processes, std::ostream& out) {
  const Stage stage = set_stage(run, job_processes);
  const nlohmann::json results = evaluate(*load_task(job, stage), stage);
  if (stage.processes.rank() == 0) out << io::without_control_codes(results.dump()) << '\n';
}

void run_predict(const tasks::Options& job, const RunOptions& run,
                 const std::shared_ptr<Communicator>& job_processes, std::ostream& out) {
  const Stage stage = set_stage(run, job_processes);
  predict(*load_task(job, stage), stage, out);
}

void run_check(const tasks::Options& job, const RunOptions& run, const TrainOptions& training,
               const CheckOptions& options, std::ostream& out) {
  const Stage stage = set_stage(run, nullptr);
  at::manual_seed(training.seed);
  const auto task = load_task(job, stage);
  const CheckResult result = check(*task, stage, training, options.batches);
  out << (options.json ? as_json(result) : as_table(result)) << std::flush;
  if (!result.is_safe()) throw NumericalError(result.verdict());
}

void run_report(const std::filesystem::path& folder, std::ostream& out) {
  if (is_foreign_record(folder / kReportFile)) {
    fail("{} is not a report of Mezzo's. Move it out of the way", (folder / kReportFile).string());
  }
  out << report::write_report(folder).string() << '\n';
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
