#include "cli/launch.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>

#include "core/fail.h"
#include "mezzo/core/communicator.h"
#if MEZZO_WITH_MPI
#include "mezzo/core/mpi_communicator.h"
#endif

namespace mezzo::cli {
namespace {

// Starting MPI takes a second and opens sockets, so a plain run does not. These are how Open MPI,
// MPICH and Slurm give the number of processes.
bool is_one_of_several() {
  constexpr std::array kNames{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
  return std::ranges::any_of(kNames, [](const char* name) {
    const char* size = std::getenv(name);
    return size != nullptr && *size != '\0' && std::string_view(size) != "1";
  });
}

}  // namespace

int Launch::rank() const {
  return communicator_ ? communicator_->rank() : 0;
}

#if MEZZO_WITH_MPI

void Launch::join() {
  if (!is_one_of_several()) return;
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  communicator_ = std::make_shared<MpiCommunicator>(MPI_COMM_WORLD);
  // Each would otherwise train alone, into the same folder.
  if (communicator_->size() == 1) {
    fail(
        "several processes were started, but MPI sees only this one. Use the mpirun of the MPI "
        "that Mezzo was built with, or srun --mpi=pmix");
  }
}

void Launch::leave() {
  if (!communicator_) return;
  MPI_Barrier(MPI_COMM_WORLD);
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

void Launch::leave() {}

void Launch::abort(int /*status*/) const {}

#endif

}  // namespace mezzo::cli
