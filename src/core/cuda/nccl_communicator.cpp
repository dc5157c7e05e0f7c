#include "mezzo/core/nccl_communicator.h"

#include <ATen/ops/from_blob.h>
#include <c10/core/Event.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

#include <string_view>
#include <utility>

#include "base/describe.h"
#include "base/fail.h"
#include "core/cuda/nccl_group.h"

namespace mezzo {
namespace {

// Collectives run on a stream of their own, so that they overlap backward.
class NcclCommunicator final : public Communicator {
 public:
  NcclCommunicator(std::shared_ptr<Communicator> host, at::Device gpu, std::chrono::seconds timeout)
      : host_(std::move(host)),
        stream_(c10::cuda::getStreamFromPool(/*isHighPriority=*/true, gpu.index())) {
    // For good: whatever switched back to GPU 0 would open a context there.
    c10::cuda::set_device(stream_.device_index());
    ncclUniqueId id = rank() == 0 ? NcclGroup::new_id() : ncclUniqueId{};
    host_->broadcast(at::from_blob(&id, {int64_t{sizeof id}}, at::kByte), 0);
    group_ = std::make_shared<NcclGroup>(id, rank(), size(), timeout);
  }

  int rank() const override { return host_->rank(); }
  int size() const override { return host_->size(); }

  std::unique_ptr<Pending> start_sum(const at::Tensor& values) override {
    if (values.is_cpu()) return host_->start_sum(values);
    const bool is_double = values.scalar_type() == at::kDouble;
    if (!is_double && values.scalar_type() != at::kFloat) {
      fail("NCCL: only fp32 and fp64 tensors can be summed; got {}", describe(values));
    }
    return enqueue("a sum", values, [&](void* data, ncclComm_t comm) {
      return ncclAllReduce(data, data, values.numel(), is_double ? ncclDouble : ncclFloat, ncclSum,
                           comm, stream_);
    });
  }

  void broadcast(const at::Tensor& values, int root) override {
    if (values.is_cpu()) {
      host_->broadcast(values, root);
      return;
    }
    enqueue("a broadcast", values, [&](void* data, ncclComm_t comm) {
      return ncclBroadcast(data, data, values.nbytes(), ncclUint8, root, comm, stream_);
    })->wait();
  }

 private:
  // The thread waits, not just its stream, so that no step goes on with a sum that failed.
  struct Enqueued final : Pending {
    Enqueued(std::shared_ptr<NcclGroup> in, std::string_view work, c10::cuda::CUDAStream stream)
        : group(std::move(in)), what(work) {
      done.record(stream);
    }

    bool poll() override {
      return group->poll(what, [this] { return done.query(); });
    }
    void wait() override {
      group->wait(what, [this] { return done.query(); });
    }

    std::shared_ptr<NcclGroup> group;
    std::string_view what;
    c10::Event done{at::kCUDA};
  };

  template <class Collective>
  std::unique_ptr<Pending> enqueue(std::string_view what, const at::Tensor& values,
                                   const Collective& collective) {
    if (values.device() != stream_.device() || !values.is_contiguous()) {
      fail("NCCL: a tensor must be contiguous and on {}; got {} on {}", stream_.device().str(),
           describe(values), values.device().str());
    }
    const c10::cuda::CUDAGuard guard(stream_.device());
    if (values.numel() > 0) {
      c10::Event written(at::kCUDA);
      written.record(c10::cuda::getCurrentCUDAStream());
      written.block(stream_);
      c10::cuda::CUDACachingAllocator::recordStream(values.storage().data_ptr(), stream_);
      group_->enqueue(what, [&](ncclComm_t comm) { return collective(values.data_ptr(), comm); });
    }
    return std::make_unique<Enqueued>(group_, what, stream_);
  }

  std::shared_ptr<Communicator> host_;
  c10::cuda::CUDAStream stream_;
  std::shared_ptr<NcclGroup> group_;
};

}  // namespace

std::shared_ptr<Communicator> with_nccl(const std::shared_ptr<Communicator>& host, at::Device gpu,
                                        std::chrono::seconds timeout) {
  if (!host || !gpu.is_cuda()) {
    fail("with_nccl needs a communicator and a CUDA device; got {}", host ? gpu.str() : "null");
  }
  return std::make_shared<NcclCommunicator>(host, gpu, timeout);
}

}  // namespace mezzo
