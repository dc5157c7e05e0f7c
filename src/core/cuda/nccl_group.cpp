#include "core/cuda/nccl_group.h"

#include <exception>
#include <format>
#include <stdexcept>
#include <thread>
#include <utility>

#include "mezzo/core/log.h"

namespace mezzo {
namespace {

std::string describe_nccl_error(ncclResult_t status) {
  return std::format("{} ({}). Set NCCL_DEBUG=WARN for more", ncclGetErrorString(status),
                     ncclGetLastError(nullptr));
}

}  // namespace

ncclUniqueId NcclGroup::new_id() {
  ncclUniqueId id{};
  if (const ncclResult_t status = ncclGetUniqueId(&id); status != ncclSuccess) {
    throw std::runtime_error("NCCL failed to start: " + describe_nccl_error(status));
  }
  return id;
}

NcclGroup::NcclGroup(const ncclUniqueId& id, int rank, int size,
                     std::chrono::duration<double> timeout)
    : who_(std::format("rank {} of {}", rank, size)), timeout_(timeout) {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  // Connecting, here and in a first collective, would otherwise wait for a peer inside the call.
  config.blocking = 0;
  settle("connecting", ncclCommInitRankConfig(&comm_, size, id, rank, &config));
}

NcclGroup::~NcclGroup() {
  if (comm_ == nullptr) return;
  // After a failure the others may never finish what is under way.
  if (std::uncaught_exceptions() > 0) {
    ncclCommAbort(comm_);
    return;
  }
  try {
    settle("disconnecting", ncclCommFinalize(comm_));
    ncclCommDestroy(comm_);
  } catch (const std::exception& error) {
    log(LogLevel::warning, error.what());
  }
}

void NcclGroup::enqueue(std::string_view what,
                        const std::function<ncclResult_t(ncclComm_t)>& call) {
  require_alive();
  settle(what, call(comm_));
}

bool NcclGroup::poll(std::string_view what, const std::function<bool()>& has_ended) {
  require_alive();
  // In this order, since a kernel also ends when NCCL gives up on it.
  const bool ended = has_ended();
  ncclResult_t state = ncclSuccess;
  check(what, ncclCommGetAsyncError(comm_, &state));
  check(what, state);
  return ended && state == ncclSuccess;
}

void NcclGroup::wait(std::string_view what, const std::function<bool()>& has_ended) {
  const auto start = std::chrono::steady_clock::now();
  while (!poll(what, has_ended)) {
    if (std::chrono::steady_clock::now() - start > timeout_) {
      give_up(
          std::format("NCCL timed out on {} after {:g} s, in {}. Another rank has died, hangs or "
                      "cannot be reached: look for one that does not report this",
                      who_, timeout_.count(), what));
    }
    std::this_thread::yield();
  }
}

// A call that does not block goes on in a thread of NCCL's.
void NcclGroup::settle(std::string_view what, ncclResult_t status) {
  check(what, status);
  wait(what, [] { return true; });
}

void NcclGroup::check(std::string_view what, ncclResult_t status) {
  if (status == ncclSuccess || status == ncclInProgress) return;
  give_up(std::format("NCCL failed on {}, in {}: {}", who_, what, describe_nccl_error(status)));
}

void NcclGroup::require_alive() const {
  if (!failure_.empty()) throw std::runtime_error(failure_);
}

void NcclGroup::give_up(std::string message) {
  failure_ = std::move(message);
  if (comm_ != nullptr) ncclCommAbort(std::exchange(comm_, nullptr));
  throw std::runtime_error(failure_);
}

}  // namespace mezzo
