#include "cli/commands.h"

#include <istream>
#include <ostream>
#include <string>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "cli/check_json.h"
#include "mezzo/core/device.h"
#include "mezzo/io/tokenizer.h"
#include "mezzo/models/adapter.h"
#include "mezzo/train/report.h"
#include "mezzo/train/trainer.h"

namespace mezzo::cli {
namespace {

void print_evaluation(const Evaluation& evaluation, const Command& command, std::ostream& out) {
  if (Processes(command.trainer.communicator).rank() == 0) out << evaluation.json << '\n';
}

void run_training(const Command& command, std::ostream& out) {
  TrainerOptions options = command.trainer;
  if (command.resumes_latest) {
    // The others may not see rank 0's folder.
    const std::vector<std::string> own{latest_checkpoint(options.output_dir)};
    options.resume_from_checkpoint = Processes(options.communicator).gather(own).front();
    if (options.resume_from_checkpoint.empty()) {
      fail(
          "--resume_from_checkpoint True: {} holds no checkpoint of its last run. Leave the flag "
          "out to start a run",
          options.output_dir.string());
    }
  }
  const TrainingResult result = Trainer(command.task, options).fit();
  if (result.evaluation) print_evaluation(*result.evaluation, command, out);
}

void run_check(const Command& command, std::ostream& out) {
  TrainerOptions alone = command.trainer;
  alone.communicator = nullptr;
  const PrecisionCheck result = Trainer(command.task, alone).check(command.batches);
  out << (command.json ? as_json(result) : result.table()) << std::flush;
  if (!result.is_safe()) throw NumericalError(result.verdict());
}

void run_tokenizer(const TaskOptions& task, std::istream& in, std::ostream& out) {
  const Tokenizer tokenizer = Tokenizer::from_pretrained(task.model_name_or_path);
  for (std::string line; out && std::getline(in, line);) {
    out << nlohmann::json(tokenizer.encode(line, task.max_seq_length.value_or(0)).ids) << '\n';
  }
}

}  // namespace

void run_command(const Command& command, std::istream& in, std::ostream& out) {
  switch (command.verb) {
    case Verb::print:
      out << command.text;
      break;
    case Verb::train:
      run_training(command, out);
      break;
    case Verb::evaluate:
      print_evaluation(Trainer(command.task, command.trainer).evaluate(), command, out);
      break;
    case Verb::predict:
      Trainer(command.task, command.trainer).predict(out);
      break;
    case Verb::merge:
      merge_adapter(command.task.model_name_or_path, command.trainer.output_dir,
                    command.trainer.overwrite_output_dir);
      break;
    case Verb::tokenize:
      run_tokenizer(command.task, in, out);
      break;
    case Verb::check:
      run_check(command, out);
      break;
    case Verb::report:
      out << write_report(command.trainer.output_dir).string() << '\n';
      break;
    case Verb::info:
      out << describe_machine();
      break;
  }
}

}  // namespace mezzo::cli
