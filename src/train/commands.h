#pragma once

#include <filesystem>
#include <iosfwd>
#include <memory>

#include "tasks/options.h"
#include "train/options.h"

namespace mezzo {
class Communicator;
}  // namespace mezzo

// What each verb of the command does. Results go to `out` and messages to the log.
// They throw InputError, NumericalError and, from run_train, Interrupted. `job_processes` is null
// for a process on its own. Of several, only rank 0 writes files or results.
namespace mezzo::train {

void run_train(tasks::Options job, const RunOptions& run, const TrainOptions& options,
               const std::shared_ptr<Communicator>& job_processes, std::ostream& out);
void run_evaluate(const tasks::Options& job, const RunOptions& run,
                  const std::shared_ptr<Communicator>& job_processes, std::ostream& out);
void run_predict(const tasks::Options& job, const RunOptions& run,
                 const std::shared_ptr<Communicator>& job_processes, std::ostream& out);
// Throws NumericalError, after printing its findings, if the chosen precision is unsafe.
void run_check(const tasks::Options& job, const RunOptions& run, const TrainOptions& training,
               const CheckOptions& options, std::ostream& out);
void run_report(const std::filesystem::path& folder, std::ostream& out);
void run_tokenize(const tasks::Options& job, std::istream& in, std::ostream& out);
void run_info(std::ostream& out);

}  // namespace mezzo::train
