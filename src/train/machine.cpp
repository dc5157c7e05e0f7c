#include "train/machine.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <format>
#include <fstream>
#include <stdexcept>
#include <string_view>
#include <thread>

#include "core/fail.h"
#include "kernels/cpu/isa.h"
#include "kernels/cpu/matmul.h"
#include "kernels/cpu/threads.h"
#include "mezzo/core/errors.h"

namespace mezzo::train {
namespace {

void check_environment() {
  try {
    kernels::active_isa();
    kernels::describe_matmul(Precision::fp32);
  } catch (const std::invalid_argument& error) {
    throw InputError(error.what());
  }
}

std::string describe_gpu(const ops::Gpu& gpu) {
  return std::format("{} ({}, sm_{})", gpu.device.str(), gpu.name, gpu.architecture);
}

std::string describe_devices() {
  const ops::Accelerator* accelerator = ops::accelerator();
  if (accelerator == nullptr) return "cpu (built without CUDA)";
  if (accelerator->gpus().empty()) return "cpu (built with CUDA, but no GPU is visible)";
  std::string text = "cpu";
  for (const ops::Gpu& gpu : accelerator->gpus()) text += ", " + describe_gpu(gpu);
  return text;
}

}  // namespace

Precision choose_precision(const RunOptions& options, const std::optional<ops::Gpu>& gpu) {
  check_environment();
  if (gpu && !gpu->has_bf16() &&
      (options.precision == Precision::bf16 || options.eval_precision == Precision::bf16)) {
    const char* suffix = options.precision == Precision::bf16 ? "" : "_full_eval";
    fail("--bf16{0}: {1} has no bf16. Pass --fp16{0}, which range scaling makes as safe", suffix,
         describe_gpu(*gpu));
  }
  if (options.precision) return *options.precision;
  Precision fastest = fastest_precision();
  if (gpu) fastest = gpu->has_bf16() ? Precision::bf16 : Precision::fp16;
  return options.declined.contains(fastest) ? Precision::fp32 : fastest;
}

std::string describe_run(Precision precision, const RunOptions& options,
                         const std::optional<ops::Gpu>& gpu) {
  std::string text(to_string(precision));
  if (precision == Precision::fp16) {
    text += options.range_scaling ? " with range scaling" : " without range scaling";
  }
  if (gpu) return std::format("{} on {}", text, describe_gpu(*gpu));
  const int threads = kernels::thread_count();
  return std::format("{} on {} thread{} ({}; {})", text, threads, threads == 1 ? "" : "s",
                     kernels::to_string(kernels::active_isa()),
                     kernels::describe_matmul(precision));
}

std::string describe_machine() {
  check_environment();
  std::string supported;
  for (const kernels::Isa isa : kernels::supported_isas()) {
    supported.append(supported.empty() ? "" : ", ").append(kernels::to_string(isa));
  }
  std::string text = std::format(
      "kernel libraries: {}\ndevices: {}\nthreads: {}\ninstruction set: {} (supported: {})\n"
      "default precision: {}\n",
      kernels::library_versions(), describe_devices(), kernels::thread_count(),
      kernels::to_string(kernels::active_isa()), supported, to_string(fastest_precision()));
  for (const Precision precision : {Precision::fp32, Precision::fp16, Precision::bf16}) {
    text += std::format("{} matrix products: {}\n", to_string(precision),
                        kernels::describe_matmul(precision));
  }
  return text;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

int share_of_cores(int processes) {
  int cores = static_cast<int>(std::thread::hardware_concurrency()) / processes;
#ifdef CPU_COUNT
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    cores = std::min(cores, CPU_COUNT(&allowed));
  }
#endif
  return std::max(cores, 1);
}

int64_t peak_memory_bytes() {
  constexpr int64_t kKibibyte = 1024;
  // getrusage comes second: on Linux it counts the peak of the program that forked this one.
  constexpr std::string_view kKey = "VmHWM:";
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(kKey)) return std::stoll(line.substr(kKey.size())) * kKibibyte;
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * kKibibyte;
}

}  // namespace mezzo::train
