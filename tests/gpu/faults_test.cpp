// What follows when a kernel or NCCL fails, on the stand-ins of emulator/include.

#include <gmock/gmock.h>

#include <chrono>
#include <stdexcept>

#include "core/cuda/nccl_group.h"
#include "kernels/cuda/launch.cuh"
#include "support/log_capture.h"

namespace mezzo::test {
namespace {

using namespace std::chrono_literals;
using kernels::cuda::launch;
using testing::ElementsAre;

template <class... Parts>
auto stops_with(const Parts&... parts) {
  return testing::ThrowsMessage<std::runtime_error>(testing::AllOf(testing::HasSubstr(parts)...));
}

// Each number makes a kernel that has never been launched.
template <int Number>
void faulting_kernel(bool faults) {
  if (faults) emulator::fault = {.has_happened = true};
}

class KernelFault : public testing::Test, public kernels::cuda::Queue {
 public:
  CUstream_st* stream() const override { return nullptr; }
  cublasContext* blas() const override { return nullptr; }
  void* scratch(size_t /*bytes*/) override { return nullptr; }
  float* zeros(int64_t /*count*/) override { return nullptr; }
  const float* zero_and_one() override { return nullptr; }
  const void* upload_bytes(std::span<const std::byte> /*host*/) override { return nullptr; }

 protected:
  void TearDown() override { emulator::fault = {}; }
};

TEST_F(KernelFault, InAFirstLaunchStopsWithThatKernelsName) {
  EXPECT_THAT([&] { launch(*this, "first", faulting_kernel<1>, 1, true); },
              stops_with("CUDA failed in the kernel 'first'", "illegal memory access"));
}

TEST_F(KernelFault, InALaterLaunchIsNotPutDownToTheNextKernel) {
  launch(*this, "guilty", faulting_kernel<2>, 1, false);
  launch(*this, "guilty", faulting_kernel<2>, 1, true);
  const auto blames_none = stops_with("in or before the kernel", "CUDA_LAUNCH_BLOCKING=1");
  EXPECT_THAT([&] { launch(*this, "new", faulting_kernel<3>, 1, false); }, blames_none);
  EXPECT_THAT([&] { launch(*this, "known", faulting_kernel<3>, 1, false); }, blames_none);
}

class Nccl : public testing::Test {
 public:
  static ncclResult_t start(ncclComm_t /*comm*/) { return ncclInProgress; }

  ncclComm& comm = ncclComm::next() = {};
};

TEST_F(Nccl, WaitsForEachCallToSettleAndForTheStream) {
  comm.states = {ncclInProgress, ncclInProgress, ncclSuccess};
  {
    NcclGroup group({}, 1, 4, 1h);
    EXPECT_THAT(comm.states, ElementsAre(ncclSuccess));
    comm.states = {ncclInProgress, ncclInProgress, ncclSuccess};
    group.enqueue("a sum", start);
    EXPECT_THAT(comm.states, ElementsAre(ncclSuccess));
    int polls = 0;
    EXPECT_FALSE(group.poll("a sum", [] { return false; }));
    group.wait("a sum", [&] { return ++polls == 3; });
    EXPECT_EQ(polls, 3);
  }
  EXPECT_THAT(comm.endings, ElementsAre("finalize", "destroy"));
}

TEST_F(Nccl, AnAsynchronousErrorAbortsAndNamesTheRank) {
  // NCCL ends its kernel on some errors, and leaves it spinning on others.
  for (const bool kernel_ends : {false, true}) {
    comm = {};
    {
      NcclGroup group({}, 1, 4, 1h);
      group.enqueue("a sum", start);
      comm.states = {ncclRemoteError};
      const auto failure = stops_with("rank 1 of 4", "a sum", "remote process exited", "by peer");
      EXPECT_THAT([&] { group.wait("a sum", [&] { return kernel_ends; }); }, failure);
      EXPECT_THAT([&] { group.enqueue("a broadcast", start); }, failure);
    }
    EXPECT_THAT(comm.endings, ElementsAre("abort"));
  }
}

TEST_F(Nccl, ASilentPeerTimesOut) {
  NcclGroup group({}, 2, 3, 1ms);
  EXPECT_THAT([&] { group.wait("a sum", [] { return false; }); },
              stops_with("timed out on rank 2 of 3", "0.001 s", "a sum"));
  EXPECT_THAT(comm.endings, ElementsAre("abort"));
}

TEST_F(Nccl, APeerThatNeverConnectsTimesOut) {
  comm.states = {ncclInProgress};
  EXPECT_THAT([] { NcclGroup({}, 0, 2, 1ms); }, stops_with("rank 0 of 2", "connecting"));
  EXPECT_THAT(comm.endings, ElementsAre("abort"));
}

TEST_F(Nccl, APeerThatNeverDisconnectsDoesNotHoldUpTheEnd) {
  const LogCapture log;
  {
    const NcclGroup group({}, 0, 2, 1ms);
    comm.states = {ncclInProgress};
  }
  EXPECT_THAT(comm.endings, ElementsAre("finalize", "abort"));
  EXPECT_THAT(log.text(), testing::HasSubstr("disconnecting"));
}

}  // namespace
}  // namespace mezzo::test
