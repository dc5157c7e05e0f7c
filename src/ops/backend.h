#pragma once

#include <ATen/core/Tensor.h>

namespace mezzo::ops {

// Whether the tuned CPU kernels take `tensor`: it is on the CPU, is not fp64, and the reference is
// not forced.
bool uses_cpu_kernels(const at::Tensor& tensor);

// Sends every op in the process to its reference while it is alive.
class ForceReference {
 public:
  ForceReference();
  ForceReference(const ForceReference&) = delete;
  ForceReference& operator=(const ForceReference&) = delete;
  ~ForceReference();
};

// While it is alive, no op in the process uses a kernel that draws dropout masks of its own, so
// every precision drops the same values.
class SameDropout {
 public:
  SameDropout();
  SameDropout(const SameDropout&) = delete;
  SameDropout& operator=(const SameDropout&) = delete;
  ~SameDropout();

  static bool active();
};

}  // namespace mezzo::ops
