#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <string>
#include <vector>

#include "mezzo/core/export.h"
#include "mezzo/core/precision.h"

namespace MEZZO_PUBLIC mezzo {

/// `x` on `device`. Unlike `Tensor::to`, a copy from the host does not wait for a GPU's earlier
/// work.
at::Tensor to_device(const at::Tensor& x, at::Device device);

struct Gpu {
  at::Device device;
  std::string name;
  int architecture;  ///< 75 for sm_75.
  std::string uuid;  ///< Its bytes. The same in every process, unlike the device's number.

  bool has_bf16() const { return architecture >= 80; }
};

bool built_with_cuda();

/// Those that Mezzo's kernels can run on. Empty in a build without CUDA.
std::vector<Gpu> visible_gpus();

/// The most bytes that LibTorch's tensors have taken at once on one of `visible_gpus()`.
int64_t peak_memory(const Gpu& gpu);

/// "cuda:0 (Tesla T4, sm_75)".
std::string to_string(const Gpu& gpu);

/// The threads and kernels that the CPU would use: "2 threads (avx512; ...)". Throws InputError if
/// `MEZZO_ISA` or `MEZZO_MATMUL` asks for what is not there.
std::string describe_cpu(Precision precision);

/// What `mezzo info` prints: lines of "name: value". Throws as `describe_cpu` does.
std::string describe_machine();

}  // namespace MEZZO_PUBLIC mezzo
