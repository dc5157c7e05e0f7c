#pragma once

#include <initializer_list>
#include <set>
#include <string>
#include <string_view>

namespace mezzo::kernels {

// Collects the kernels that this thread launches, such as "layer_norm/avx2", so that a test can
// tell a tuned kernel from its fallback.
class Trace {
 public:
  Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  const std::set<std::string>& kernels() const { return kernels_; }

  // Joins the parts with slashes. Does nothing unless a Trace is alive.
  static void record(std::initializer_list<std::string_view> parts);

 private:
  std::set<std::string> kernels_;
  Trace* outer_;
};

}  // namespace mezzo::kernels
