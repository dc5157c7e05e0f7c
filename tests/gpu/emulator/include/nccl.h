#pragma once

// NCCL's calls on a communicator that does not block, as its manual defines them. A test scripts
// what the other ranks and the network do.

#include <deque>
#include <string>
#include <vector>

enum ncclResult_t { ncclSuccess, ncclInvalidUsage, ncclRemoteError, ncclInProgress };
using ncclComm_t = struct ncclComm*;

struct ncclUniqueId {
  char internal[128];
};

struct ncclConfig_t {
  int blocking;
};
#define NCCL_CONFIG_INITIALIZER {1}

struct ncclComm {
  std::deque<ncclResult_t> states{ncclSuccess};  // One for each poll. The last one stays.
  std::vector<std::string> endings;              // The calls that ended it.

  static ncclComm& next() {
    static ncclComm instance;
    return instance;
  }
};

inline const char* ncclGetErrorString(ncclResult_t status) {
  return status == ncclRemoteError ? "remote process exited" : "invalid usage";
}

inline const char* ncclGetLastError(ncclComm_t) {
  return "connection closed by peer";
}

inline ncclResult_t ncclGetUniqueId(ncclUniqueId*) {
  return ncclSuccess;
}

inline ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int, ncclUniqueId, int,
                                           ncclConfig_t* config) {
  *comm = &ncclComm::next();
  return config->blocking == 0 ? ncclInProgress : ncclInvalidUsage;
}

inline ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  *state = comm->states.front();
  if (comm->states.size() > 1) comm->states.pop_front();
  return ncclSuccess;
}

inline ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  comm->endings.emplace_back("finalize");
  return ncclInProgress;
}

inline ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  comm->endings.emplace_back("destroy");
  return ncclSuccess;
}

inline ncclResult_t ncclCommAbort(ncclComm_t comm) {
  comm->endings.emplace_back("abort");
  return ncclSuccess;
}
