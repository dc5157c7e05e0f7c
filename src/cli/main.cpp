#include <exception>
#include <iostream>
#include <new>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command_line.h"
#include "mezzo/core/errors.h"
#include "mezzo/core/log.h"
#include "train/commands.h"
#include "train/interrupt.h"

namespace mezzo::cli {
namespace {

constexpr int kOtherFailure = 1;
constexpr int kBadInput = 2;
constexpr int kNumericalFailure = 3;
constexpr int kSignalBase = 128;

void run(const Command& command) {
  for (const std::string& note : command.notes) log(LogLevel::info, note);
  switch (command.verb) {
    case Verb::print:
      std::cout << command.text;
      break;
    case Verb::train:
      train::run_train(command.job, command.run, command.training, std::cout);
      break;
    case Verb::evaluate:
      train::run_evaluate(command.job, command.run, std::cout);
      break;
    case Verb::predict:
      train::run_predict(command.job, command.run, std::cout);
      break;
    case Verb::tokenize:
      train::run_tokenize(command.job, std::cin, std::cout);
      break;
    case Verb::info:
      train::run_info(std::cout);
      break;
  }
  if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
}

int report(std::string_view message, int status) {
  std::cerr << "mezzo: error: " << message << '\n';
  return status;
}

int run_to_status(std::span<char*> words) {
  try {
    run(parse_command_line(std::vector<std::string>(words.begin(), words.end())));
    return 0;
  } catch (const train::Interrupted& interrupted) {
    std::cerr << "mezzo: " << interrupted.what() << '\n';
    return kSignalBase + interrupted.signal();
  } catch (const InputError& error) {
    return report(error.what(), kBadInput);
  } catch (const NumericalError& error) {
    return report(error.what(), kNumericalFailure);
  } catch (const std::bad_alloc&) {
    return report("out of memory. Try a smaller batch size or --max_seq_length", kOtherFailure);
  } catch (const std::exception& error) {
    return report(error.what(), kOtherFailure);
  }
}

}  // namespace
}  // namespace mezzo::cli

int main(int argc, char** argv) {
  return mezzo::cli::run_to_status({argv + 1, argv + argc});
}
