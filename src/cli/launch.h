#pragma once

#include <chrono>
#include <memory>

namespace mezzo {
class Communicator;
}  // namespace mezzo

namespace mezzo::cli {

class Heartbeat;

// This process's part in a job that mpirun or srun started, if it is in one.
class Launch {
 public:
  // Joins the job. Throws InputError if there is one and this build has no MPI.
  void join();

  // Throws InputError if a launcher has started processes that have not joined, so that each would
  // do all of the work alone.
  void require_all_joined() const;

  // From now on the job ends if a process is out of reach for a minute, or `timeout` if that is
  // less.
  void watch(std::chrono::seconds timeout);

  // Null outside a job.
  const std::shared_ptr<Communicator>& communicator() const { return communicator_; }
  int rank() const;

  // For an end that every process comes to. Waits for the others.
  void leave();

  // For a failure that may be this process's alone. In a job it ends them all, and does not return.
  void abort(int status) const;

 private:
  std::shared_ptr<Communicator> communicator_;
  std::shared_ptr<Heartbeat> heartbeat_;
};

}  // namespace mezzo::cli
