#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

namespace mezzo::kernels {

constexpr int64_t ceil_div(int64_t a, int64_t b) {
  return (a + b - 1) / b;
}
constexpr int64_t round_up(int64_t a, int64_t b) {
  return ceil_div(a, b) * b;
}

// The size of the OpenMP team, which LibTorch and oneDNN share; 1 inside a task.
int thread_count();

// Runs task(0) to task(tasks - 1), each on whichever thread is free. Results are reproducible as
// long as a task writes only its own output. Tasks must not throw.
void parallel_for(int64_t tasks, const std::function<void(int64_t)>& task);

// Equal runs of `size` items, one a task.
class Chunks {
 public:
  // `cost` is the number of elements that one item touches.
  Chunks(int64_t size, int64_t cost);

  int64_t count() const { return ceil_div(size_, step_); }

  // Runs body(chunk, begin, end) in parallel.
  template <class Body>
  void run(const Body& body) const {
    parallel_for(count(), [&](int64_t i) { body(i, i * step_, std::min(size_, (i + 1) * step_)); });
  }

 private:
  int64_t size_;
  int64_t step_;
};

}  // namespace mezzo::kernels
