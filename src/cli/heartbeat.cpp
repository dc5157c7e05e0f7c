#include "cli/heartbeat.h"

#include <cstdint>
#include <cstdlib>
#include <format>
#include <iostream>
#include <map>
#include <utility>

#include "base/printable.h"

namespace mezzo::cli {
namespace {

constexpr int64_t kTicksInSecond = 20;
constexpr std::chrono::milliseconds kTick{1000 / kTicksInSecond};

struct Peer {
  MPI_Request sent = MPI_REQUEST_NULL;
  // Ticks, not time: a job that is suspended and goes on has lost no one.
  int64_t silence = 0;
};

bool is_done(MPI_Request& request) {
  int done = 0;
  return MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && done != 0;
}

}  // namespace

Heartbeat::Heartbeat(std::chrono::seconds patience, std::vector<std::string> hosts)
    : patience_(patience), hosts_(std::move(hosts)) {
  MPI_Comm_dup(MPI_COMM_WORLD, &comm_);
  MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN);
  MPI_Comm_rank(comm_, &rank_);
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows no MPI_Test.
void Heartbeat::run(const std::stop_token& stop) const {
  std::map<int, Peer> peers;
  for (int other = 0; other < std::ssize(hosts_); ++other) {
    if ((rank_ == 0) != (other == 0)) peers[other];
  }
  // The others wait longer, so that rank 0 is the first to say who is missing.
  const int64_t limit = (patience_.count() + (rank_ == 0 ? 1 : 3)) * kTicksInSecond;
  for (int64_t tick = 0; !stop.stop_requested(); ++tick) {
    int has_come = 0;
    MPI_Status beat{};
    while (MPI_Iprobe(MPI_ANY_SOURCE, 0, comm_, &has_come, &beat) == MPI_SUCCESS && has_come != 0) {
      MPI_Recv(nullptr, 0, MPI_BYTE, beat.MPI_SOURCE, 0, comm_, MPI_STATUS_IGNORE);
      peers[beat.MPI_SOURCE].silence = 0;
    }
    for (auto& [other, peer] : peers) {
      if (++peer.silence > limit) give_up(other);
      if (tick % kTicksInSecond != 0 || !is_done(peer.sent)) continue;
      MPI_Isend(nullptr, 0, MPI_BYTE, other, 0, comm_, &peer.sent);
    }
    std::this_thread::sleep_for(kTick);
  }
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

// MPI_Abort might wait for that peer too.
void Heartbeat::give_up(int peer) const {
  std::cerr << std::format(
      "mezzo: error: rank {} on {} has not answered rank {} for {} seconds: its machine or its "
      "link "
      "is down. To go on from the last checkpoint, add --resume_from_checkpoint True\n",
      peer, safe_to_print(hosts_[peer]), rank_, patience_.count());
  std::_Exit(1);
}

}  // namespace mezzo::cli
