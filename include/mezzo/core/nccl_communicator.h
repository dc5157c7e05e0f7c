#pragma once

#include <c10/core/Device.h>

#include <memory>

#include "mezzo/core/communicator.h"

namespace mezzo {

/// The processes of `host`, with NCCL for tensors on `gpu`. Tensors on the CPU still go through
/// `host`. Every process must call this, each with a GPU of its own, which becomes its current
/// device. Waiting for a sum on the GPU holds up the current stream, not the thread. Throws
/// InputError in a build without CUDA, or unless `host` is set and `gpu` is a CUDA device.
std::shared_ptr<Communicator> with_nccl(const std::shared_ptr<Communicator>& host, at::Device gpu);

}  // namespace mezzo
