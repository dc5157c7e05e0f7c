#pragma once

#include <nccl.h>

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

namespace mezzo {

// A NCCL communicator that cannot hang. NCCL reports a dead peer only when it is asked, and a
// silent one never, so every wait polls for errors and has a deadline. A failure aborts the
// communicator, which ends its kernels, and throws std::runtime_error, as does every later call.
//
// `what` names the work in messages: "a sum".
class NcclGroup {
 public:
  static ncclUniqueId new_id();

  // Every rank must call this, with the current device set to its own.
  NcclGroup(const ncclUniqueId& id, int rank, int size, std::chrono::duration<double> timeout);
  NcclGroup(const NcclGroup&) = delete;
  NcclGroup& operator=(const NcclGroup&) = delete;
  ~NcclGroup();

  // Returns once the collective that `call` starts is on its stream.
  void enqueue(std::string_view what, const std::function<ncclResult_t(ncclComm_t)>& call);

  // `has_ended` says whether the stream has come to the end of the work.
  bool poll(std::string_view what, const std::function<bool()>& has_ended);
  void wait(std::string_view what, const std::function<bool()>& has_ended);

 private:
  void settle(std::string_view what, ncclResult_t status);
  void check(std::string_view what, ncclResult_t status);
  void require_alive() const;
  [[noreturn]] void give_up(std::string message);

  std::string who_;
  std::chrono::duration<double> timeout_;
  ncclComm_t comm_ = nullptr;
  std::string failure_;
};

}  // namespace mezzo
