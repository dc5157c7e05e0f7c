#include "mezzo/core/device.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <torch/version.h>

#include <format>
#include <stdexcept>

#include "kernels/cpu/isa.h"
#include "kernels/cpu/matmul.h"
#include "kernels/cpu/threads.h"
#include "mezzo/core/errors.h"
#include "ops/accelerator.h"

namespace mezzo {
namespace {

void check_kernel_variables() {
  try {
    kernels::active_isa();
    kernels::describe_matmul(Precision::fp32);
  } catch (const std::invalid_argument& error) {
    throw InputError(error.what());
  }
}

std::string describe_devices() {
  if (!built_with_cuda()) return "cpu (built without CUDA)";
  if (visible_gpus().empty()) return "cpu (built with CUDA, but no GPU is visible)";
  std::string text = "cpu";
  for (const Gpu& gpu : visible_gpus()) text += ", " + to_string(gpu);
  return text;
}

}  // namespace

at::Tensor to_device(const at::Tensor& x, at::Device device) {
  if (!x.is_cpu() || device.is_cpu()) return x.to(device);
  // LibTorch reuses pinned memory only once the copy from it is done.
  const at::Tensor staged =
      at::empty(x.sizes(), x.options().pinned_memory(device.is_cuda())).copy_(x);
  return staged.to(device, x.scalar_type(), /*non_blocking=*/true);
}

bool built_with_cuda() {
  return ops::accelerator() != nullptr;
}

std::vector<Gpu> visible_gpus() {
  return built_with_cuda() ? ops::accelerator()->gpus() : std::vector<Gpu>();
}

int64_t peak_memory(const Gpu& gpu) {
  return built_with_cuda() ? ops::accelerator()->peak_memory(gpu.device) : 0;
}

std::string to_string(const Gpu& gpu) {
  return std::format("{} ({}, sm_{})", gpu.device.str(), gpu.name, gpu.architecture);
}

std::string describe_cpu(Precision precision) {
  check_kernel_variables();
  const int threads = kernels::thread_count();
  return std::format("{} thread{} ({}; {})", threads, threads == 1 ? "" : "s",
                     kernels::to_string(kernels::active_isa()),
                     kernels::describe_matmul(precision));
}

std::string describe_machine() {
  check_kernel_variables();
  std::string supported;
  for (const kernels::Isa isa : kernels::supported_isas()) {
    supported.append(supported.empty() ? "" : ", ").append(kernels::to_string(isa));
  }
  std::string text = std::format(
      "mezzo: {}\nLibTorch: {}\nkernel libraries: {}\ndevices: {}\nthreads: {}\n"
      "instruction set: {} (supported: {})\ndefault precision: {}\n",
      MEZZO_VERSION, TORCH_VERSION, kernels::library_versions(), describe_devices(),
      at::get_num_threads(), kernels::to_string(kernels::active_isa()), supported,
      to_string(fastest_precision()));
  for (const Precision precision :
       {Precision::fp32, Precision::fp16, Precision::bf16, Precision::int16}) {
    text += std::format("{} matrix products: {}\n", to_string(precision),
                        kernels::describe_matmul(precision));
  }
  return text;
}

}  // namespace mezzo
