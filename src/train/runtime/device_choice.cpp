#include "train/runtime/device_choice.h"

#include <charconv>
#include <vector>

#include "base/fail.h"

namespace mezzo::train {
namespace {

std::optional<size_t> gpu_number(std::string_view device) {
  constexpr std::string_view kNumbered = "cuda:";
  if (device.empty() || device == "cuda") return std::nullopt;
  if (device.starts_with(kNumbered)) {
    size_t number = 0;
    const char* end = device.data() + device.size();
    const auto [stop, error] = std::from_chars(device.data() + kNumbered.size(), end, number);
    if (error == std::errc() && stop == end) return number;
  }
  fail("@device needs cpu, cuda or cuda:N, not '{}'", device);
}

}  // namespace

std::optional<Gpu> choose_gpu(std::string_view device, int local_rank) {
  if (device == "cpu") return std::nullopt;
  const std::optional<size_t> number = gpu_number(device);
  const std::vector<Gpu> gpus = visible_gpus();
  if (gpus.empty()) {
    if (device.empty()) return std::nullopt;
    fail("@device=cuda: {}, or pass @device=cpu",
         built_with_cuda() ? "no GPU is visible. Check nvidia-smi and CUDA_VISIBLE_DEVICES"
                           : "this build of Mezzo has no CUDA. Build it with scripts/build --cuda");
  }
  if (number && *number >= gpus.size()) {
    fail("@device={}: the last visible GPU is cuda:{}", device, gpus.size() - 1);
  }
  return gpus[number.value_or(local_rank) % gpus.size()];
}

Precision choose_precision(const TrainerOptions& options, const std::optional<Gpu>& gpu) {
  if (gpu && !gpu->has_bf16()) {
    if (options.precision == Precision::bf16) {
      fail(
          "@precision=bf16: {} has no bf16. Pass @precision=fp16, which range scaling makes as "
          "safe",
          to_string(*gpu));
    }
    if (options.eval_precision == Precision::bf16) {
      fail("@eval_precision=bf16: {} has no bf16. Pass @eval_precision=fp16", to_string(*gpu));
    }
  }
  if (options.precision == Precision::int16 || options.eval_precision == Precision::int16) {
    if (gpu) fail("@precision=int16 is for the CPU. Pass @precision=fp16, or @device=cpu");
    if (!options.range_scaling)
      fail("@precision=int16 needs range scaling. Pass @precision=fp16 for plain fp16");
  }
  if (options.precision) return *options.precision;
  Precision fastest = fastest_precision();
  if (gpu) fastest = gpu->has_bf16() ? Precision::bf16 : Precision::fp16;
  const auto& avoided = options.avoided_precisions;
  if (fastest == Precision::int16 &&
      (!options.range_scaling || avoided.contains(fastest) || avoided.contains(Precision::fp16))) {
    fastest = Precision::fp16;
  }
  return avoided.contains(fastest) ? Precision::fp32 : fastest;
}

}  // namespace mezzo::train
