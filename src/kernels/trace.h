#pragma once

#include <cstdint>
#include <initializer_list>
#include <set>
#include <string>
#include <string_view>

namespace mezzo::kernels {

// Collects the kernels that run on any thread, such as "layer_norm/avx2", so that a test can tell a
// tuned kernel from its fallback. Make, read and destroy it while none runs.
class Trace {
 public:
  Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  const std::set<std::string>& kernels() const { return kernels_; }

  // The work that plain LibTorch did although Mezzo has a kernel for it.
  const std::set<std::string>& fallbacks() const { return fallbacks_; }

  // Those of the matrix products, without the scores that attention computes a second time.
  int64_t multiply_adds() const { return multiply_adds_; }

  // Joins the parts with slashes. Does nothing unless a Trace is alive.
  static void record(std::initializer_list<std::string_view> parts, int64_t multiply_adds = 0);
  static void record_fallback(std::string_view work);

 private:
  std::set<std::string> kernels_;
  std::set<std::string> fallbacks_;
  int64_t multiply_adds_ = 0;
  Trace* outer_;
};

}  // namespace mezzo::kernels
