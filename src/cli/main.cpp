#include <c10/util/Exception.h>

#include <chrono>
#include <exception>
#include <iostream>
#include <new>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/printable.h"
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/launch.h"
#include "cli/option_names.h"
#include "cli/problems.h"
#include "cli/signals.h"
#include "mezzo/core/errors.h"
#include "mezzo/core/log.h"

namespace mezzo::cli {
namespace {

constexpr int kOtherFailure = 1;
constexpr int kBadInput = 2;
constexpr int kNumericalFailure = 3;
constexpr int kSignalBase = 128;

void run(Command command, Launch& launch) {
  const bool runs_a_model = command.verb == Verb::train || command.verb == Verb::evaluate ||
                            command.verb == Verb::predict;
  if (launch.rank() > 0 && !runs_a_model) return;
  if (runs_a_model) {
    launch.require_all_joined();
    launch.watch(std::chrono::seconds(command.trainer.ddp_timeout));
  }
  if (command.verb == Verb::train) outlive_closed_pipes();
  set_hub_options(command.hub);
  for (const std::string& note : command.notes) log(LogLevel::info, note);
  command.trainer.communicator = launch.communicator();
  run_command(command, std::cin, std::cout);
  if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
}

int report(const Launch& launch, std::string_view message, int status,
           std::span<const std::string> details = {}) {
  // A failure that all processes share is for rank 0 to report, which ends the others.
  constexpr std::chrono::seconds kWaitForFirst{2};
  const int rank = launch.rank();
  if (rank > 0) std::this_thread::sleep_for(kWaitForFirst);
  const std::string who = rank > 0 ? "rank " + std::to_string(rank) + ": " : "";
  // In one write, so that the lines of several processes do not mix.
  std::string text = "mezzo: error: " + who + safe_to_print(message) + '\n';
  for (const std::string& detail : details) text += "  " + safe_to_print(detail) + '\n';
  std::cerr << text;
  launch.abort(status);
  return status;
}

int run_to_status(std::span<char*> words) {
  Launch launch;
  try {
    launch.join();
    // The others would only repeat what rank 0 says.
    if (launch.rank() > 0) set_log_handler([](LogLevel, std::string_view) {});
    run(parse_command_line(std::vector<std::string>(words.begin(), words.end())), launch);
    launch.leave();
    return 0;
  } catch (const Interrupted& interrupted) {
    if (launch.rank() == 0) log(LogLevel::info, interrupted.what());
    launch.leave();
    return kSignalBase + interrupted.signal();
  } catch (const SeveralProblems& error) {
    return report(launch, error.heading(), kBadInput, error.problems);
  } catch (const InputError& error) {
    return report(launch, error.what(), kBadInput);
  } catch (const NumericalError& error) {
    return report(launch, error.what(), kNumericalFailure);
  } catch (const std::bad_alloc&) {
    return report(launch, "out of memory. Try a smaller batch size or --max_seq_length",
                  kOtherFailure);
  } catch (const c10::OutOfMemoryError&) {
    return report(launch,
                  "out of memory on the device. Try a smaller batch size or --max_seq_length, or "
                  "--gradient_checkpointing",
                  kOtherFailure);
  } catch (const c10::Error& error) {
    return report(launch, error.what_without_backtrace(), kOtherFailure);
  } catch (const std::exception& error) {
    return report(launch, error.what(), kOtherFailure);
  }
}

}  // namespace
}  // namespace mezzo::cli

int main(int argc, char** argv) {
  mezzo::cli::prepare_signals();
  mezzo::cli::name_options_as_flags();
  return mezzo::cli::run_to_status({argv + 1, argv + argc});
}
