#pragma once

#include <iosfwd>

#include "tasks/options.h"
#include "train/options.h"

// What each verb of the command does. Results go to `out` and messages to the log.
// They throw InputError, NumericalError and, from run_train, Interrupted.
namespace mezzo::train {

void run_train(const tasks::Options& job, const RunOptions& run, const TrainOptions& options,
               std::ostream& out);
void run_evaluate(const tasks::Options& job, const RunOptions& run, std::ostream& out);
void run_predict(const tasks::Options& job, const RunOptions& run, std::ostream& out);
void run_tokenize(const tasks::Options& job, std::istream& in, std::ostream& out);
void run_info(std::ostream& out);

}  // namespace mezzo::train
