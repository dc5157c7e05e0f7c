#include "ops/cuda/platform.h"

#include <ATen/cuda/CUDAContextLight.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>

namespace mezzo::ops::cuda {

Platform find_platform() {
  Platform platform{.stream = [] { return c10::cuda::getCurrentCUDAStream().stream(); },
                    .blas = [] { return at::cuda::getCurrentCUDABlasHandle(); },
                    .peak_memory =
                        [](at::Device device) {
                          constexpr size_t kAllPools = 0;
                          return c10::cuda::CUDACachingAllocator::getDeviceStats(device.index())
                              .allocated_bytes[kAllPools]
                              .peak;
                        }};
  for (c10::DeviceIndex index = 0; index < c10::cuda::device_count(); ++index) {
    const cudaDeviceProp& found = *at::cuda::getDeviceProperties(index);
    platform.gpus.push_back({{at::kCUDA, index},
                             found.name,
                             10 * found.major + found.minor,
                             std::string(found.uuid.bytes, sizeof found.uuid.bytes)});
  }
  return platform;
}

}  // namespace mezzo::ops::cuda
