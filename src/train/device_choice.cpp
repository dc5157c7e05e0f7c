#include "train/device_choice.h"

#include <utility>
#include <vector>

#include "core/fail.h"

namespace mezzo::train {

std::optional<ops::Gpu> choose_gpu(const DeviceOptions& options, int local_rank) {
  if (options.kind == DeviceKind::cpu) return std::nullopt;
  const ops::Accelerator* accelerator = ops::accelerator();
  if (accelerator == nullptr || accelerator->gpus().empty()) {
    if (options.kind == DeviceKind::any) return std::nullopt;
    fail("--device cuda: {}, or pass --device cpu",
         accelerator == nullptr
             ? "this build of Mezzo has no CUDA. Build it with scripts/build --cuda"
             : "no GPU is visible. Check nvidia-smi and CUDA_VISIBLE_DEVICES");
  }
  const std::vector<ops::Gpu>& gpus = accelerator->gpus();
  if (options.index && std::cmp_greater_equal(*options.index, gpus.size())) {
    fail("--device cuda:{}: the last visible GPU is cuda:{}", *options.index, gpus.size() - 1);
  }
  return gpus[options.index.value_or(local_rank) % gpus.size()];
}

}  // namespace mezzo::train
