#pragma once

#include <mpi.h>

#include <chrono>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

namespace mezzo::cli {

// MPI waits for ever on a machine that has died or been cut off. So rank 0 and each other process
// exchange a message every second, on a thread of their own, and one that hears nothing exits.
class Heartbeat {
 public:
  // Every process calls this. It needs MPI_THREAD_MULTIPLE. `hosts` has a name for each rank.
  Heartbeat(std::chrono::seconds patience, std::vector<std::string> hosts);
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;

 private:
  void run(const std::stop_token& stop) const;
  [[noreturn]] void give_up(int peer) const;

  std::chrono::seconds patience_;
  std::vector<std::string> hosts_;
  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  std::jthread thread_;
};

}  // namespace mezzo::cli
