#pragma once

#include <atomic>
#include <optional>

#include "kernels/cpu/isa.h"
#include "kernels/cpu/matmul.h"

namespace mezzo::ops {
class Accelerator;
}  // namespace mezzo::ops

namespace mezzo::kernels {

class Trace;

// All that tests, benchmarks and checks can override in the choice of a kernel. They hold for the
// whole process, since which thread runs a task or a backward pass is a matter of chance.
struct Switches {
  std::atomic<std::optional<Isa>> isa;
  std::atomic<std::optional<MatmulEngine>> engine;
  std::atomic<bool> without_vnni = false;
  std::atomic<Trace*> trace = nullptr;
  std::atomic<const ops::Accelerator*> accelerator = nullptr;
  std::atomic<int> reference_requests = 0;
  std::atomic<int> same_dropout_requests = 0;
};

inline Switches switches;

}  // namespace mezzo::kernels
