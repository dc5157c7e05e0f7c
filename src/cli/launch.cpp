#include "cli/launch.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/fail.h"
#include "mezzo/core/communicator.h"
#if MEZZO_WITH_MPI
#include "cli/heartbeat.h"
#include "mezzo/core/log.h"
#include "mezzo/core/mpi_communicator.h"
#include "mezzo/core/processes.h"
#endif

namespace mezzo::cli {
namespace {

// How launchers give the number of processes. Those that speak MPI: Open MPI, MPICH and its kin,
// MVAPICH, Slurm, IBM's jsrun and Flux.
constexpr std::array kMpiSizes{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE",           "MV2_COMM_WORLD_SIZE",
                               "SLURM_STEP_NUM_TASKS", "JSM_NAMESPACE_SIZE", "FLUX_JOB_SIZE"};
// And those that do not: torchrun, with Accelerate and DeepSpeed, and horovodrun.
constexpr std::array kOtherSizes{"WORLD_SIZE", "HOROVOD_SIZE"};

// 0 if it is not set.
long number_in(const char* variable) {
  const char* text = std::getenv(variable);
  return text == nullptr ? 0 : std::strtol(text, nullptr, 10);
}

// Starting MPI takes a second and opens sockets, so a plain run does not.
bool is_one_of_several() {
  return std::ranges::any_of(kMpiSizes, [](const char* name) { return number_in(name) > 1; });
}

}  // namespace

int Launch::rank() const {
  return communicator_ ? communicator_->rank() : 0;
}

void Launch::require_all_joined() const {
  const int joined = communicator_ ? communicator_->size() : 1;
  for (const char* variable : kOtherSizes) {
    const long size = number_in(variable);
    if (size <= joined) continue;
    fail(
        "{0} is {1}, as torchrun and its kind set it, but Mezzo's processes work together only "
        "through MPI. Start them with mpirun -n {1} or srun --mpi=pmix. To run alone, set {0}=1",
        variable, size);
  }
}

#if MEZZO_WITH_MPI

void Launch::join() {
  if (!is_one_of_several()) return;
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
  communicator_ = std::make_shared<MpiCommunicator>(MPI_COMM_WORLD);
  if (provided < MPI_THREAD_FUNNELED) {
    fail(
        "this MPI allows a process no threads, and Mezzo needs them. Use one that grants "
        "MPI_THREAD_FUNNELED");
  }
  // Each would otherwise train alone, into the same folder.
  if (communicator_->size() == 1) {
    fail(
        "several processes were started, but MPI sees only this one. Use the mpirun of the MPI "
        "that Mezzo was built with, or srun --mpi=pmix");
  }
}

void Launch::watch(std::chrono::seconds timeout) {
  if (!communicator_) return;
  int level = MPI_THREAD_SINGLE;
  MPI_Query_thread(&level);
  const Processes processes(communicator_);
  if (processes.sum({level < MPI_THREAD_MULTIPLE ? 1.0 : 0.0}).front() > 0) {
    log(LogLevel::warning,
        "this MPI does not grant MPI_THREAD_MULTIPLE, so only the launcher will notice a lost "
        "machine");
    return;
  }
  std::array<char, MPI_MAX_PROCESSOR_NAME> host{};
  int length = 0;
  MPI_Get_processor_name(host.data(), &length);
  heartbeat_ =
      std::make_shared<Heartbeat>(std::min(timeout, std::chrono::seconds(60)),
                                  processes.gather(std::vector{std::string(host.data(), length)}));
}

void Launch::leave() {
  if (!communicator_) return;
  MPI_Barrier(MPI_COMM_WORLD);
  heartbeat_.reset();
  communicator_.reset();
  MPI_Finalize();
}

void Launch::abort(int status) const {
  if (communicator_) MPI_Abort(MPI_COMM_WORLD, status);
}

#else

void Launch::join() {
  if (!is_one_of_several()) return;
  fail("several processes were started, but this build has no MPI. Build where CMake finds one");
}

void Launch::watch(std::chrono::seconds /*timeout*/) {}

void Launch::leave() {}

void Launch::abort(int /*status*/) const {}

#endif

}  // namespace mezzo::cli
