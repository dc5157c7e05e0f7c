#include "mezzo/core/nccl_communicator.h"

#include <ATen/ops/from_blob.h>
#include <c10/core/Event.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <nccl.h>

#include <exception>
#include <format>
#include <stdexcept>
#include <utility>

#include "core/describe.h"
#include "core/fail.h"

namespace mezzo {
namespace {

void check_nccl(ncclResult_t status) {
  if (status == ncclSuccess) return;
  throw std::runtime_error(std::format("NCCL failed: {}. {} Set NCCL_DEBUG=WARN for more",
                                       ncclGetErrorString(status), ncclGetLastError(nullptr)));
}

// Collectives run on a stream of their own, so that they overlap backward.
class NcclCommunicator final : public Communicator {
 public:
  NcclCommunicator(std::shared_ptr<Communicator> host, at::Device gpu)
      : host_(std::move(host)),
        stream_(c10::cuda::getStreamFromPool(/*isHighPriority=*/true, gpu.index())) {
    // For good: whatever switched back to GPU 0 would open a context there.
    c10::cuda::set_device(stream_.device_index());
    ncclUniqueId id{};
    if (rank() == 0) check_nccl(ncclGetUniqueId(&id));
    host_->broadcast(at::from_blob(&id, {int64_t{sizeof id}}, at::kByte), 0);
    check_nccl(ncclCommInitRank(&comm_, size(), id, rank()));
  }
  NcclCommunicator(const NcclCommunicator&) = delete;
  NcclCommunicator& operator=(const NcclCommunicator&) = delete;
  // After a failure the others may never finish what is under way.
  ~NcclCommunicator() override {
    (std::uncaught_exceptions() > 0 ? ncclCommAbort : ncclCommDestroy)(comm_);
  }

  int rank() const override { return host_->rank(); }
  int size() const override { return host_->size(); }

  std::unique_ptr<Pending> start_sum(const at::Tensor& values) override {
    if (values.is_cpu()) return host_->start_sum(values);
    const bool is_double = values.scalar_type() == at::kDouble;
    if (!is_double && values.scalar_type() != at::kFloat) {
      fail("NCCL: only fp32 and fp64 tensors can be summed; got {}", describe(values));
    }
    return enqueue(values, [&](void* data) {
      return ncclAllReduce(data, data, values.numel(), is_double ? ncclDouble : ncclFloat, ncclSum,
                           comm_, stream_);
    });
  }

  void broadcast(const at::Tensor& values, int root) override {
    if (values.is_cpu()) {
      host_->broadcast(values, root);
      return;
    }
    enqueue(values, [&](void* data) {
      return ncclBroadcast(data, data, values.nbytes(), ncclUint8, root, comm_, stream_);
    })->wait();
  }

 private:
  struct Enqueued final : Pending {
    explicit Enqueued(const c10::cuda::CUDAStream& stream) { done.record(stream); }

    bool poll() override { return done.query(); }
    void wait() override { done.block(c10::cuda::getCurrentCUDAStream(done.device_index())); }

    c10::Event done{at::kCUDA};
  };

  template <class Collective>
  std::unique_ptr<Pending> enqueue(const at::Tensor& values, const Collective& collective) {
    if (values.device() != stream_.device() || !values.is_contiguous()) {
      fail("NCCL: a tensor must be contiguous and on {}; got {} on {}", stream_.device().str(),
           describe(values), values.device().str());
    }
    const c10::cuda::CUDAGuard guard(stream_.device());
    ncclResult_t earlier = ncclSuccess;
    check_nccl(ncclCommGetAsyncError(comm_, &earlier));
    check_nccl(earlier);
    if (values.numel() > 0) {
      c10::Event written(at::kCUDA);
      written.record(c10::cuda::getCurrentCUDAStream());
      written.block(stream_);
      c10::cuda::CUDACachingAllocator::recordStream(values.storage().data_ptr(), stream_);
      check_nccl(collective(values.data_ptr()));
    }
    return std::make_unique<Enqueued>(stream_);
  }

  std::shared_ptr<Communicator> host_;
  c10::cuda::CUDAStream stream_;
  ncclComm_t comm_ = nullptr;
};

}  // namespace

std::shared_ptr<Communicator> with_nccl(const std::shared_ptr<Communicator>& host, at::Device gpu) {
  if (!host || !gpu.is_cuda()) {
    fail("with_nccl needs a communicator and a CUDA device; got {}", host ? gpu.str() : "null");
  }
  return std::make_shared<NcclCommunicator>(host, gpu);
}

}  // namespace mezzo
