#pragma once

#include <c10/core/Device.h>

#include <chrono>
#include <memory>

#include "mezzo/core/communicator.h"
#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

/// The processes of `host`, with NCCL for tensors on `gpu`. Tensors on the CPU still go through
/// `host`. Every process must call this, each with a GPU of its own, which becomes its current
/// device. Throws InputError in a build without CUDA, or unless `host` is set and `gpu` is a CUDA
/// device.
///
/// If NCCL fails, or waits for the others for longer than `timeout`, the call that meets this
/// aborts the communicator and throws a `std::runtime_error` that names this rank.
std::shared_ptr<Communicator> with_nccl(const std::shared_ptr<Communicator>& host, at::Device gpu,
                                        std::chrono::seconds timeout = std::chrono::minutes(30));

}  // namespace MEZZO_PUBLIC mezzo
