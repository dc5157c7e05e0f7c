#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>

namespace mezzo::kernels {

constexpr int64_t ceil_div(int64_t a, int64_t b) {
  return (a + b - 1) / b;
}
constexpr int64_t round_up(int64_t a, int64_t b) {
  return ceil_div(a, b) * b;
}

// Equal parts of `size`, each a multiple of `unit` and, but for that, at most `limit`.
constexpr int64_t equal_part(int64_t size, int64_t limit, int64_t unit) {
  return round_up(ceil_div(size, ceil_div(size, limit)), unit);
}

// For threads to share, with a cache line to itself.
struct alignas(64) Counter {
  std::atomic<int64_t> count;
};

// The largest magnitude that any thread has found. It passes over a NaN.
class Maximum {
 public:
  void raise(float found) {
    float known = value_;
    while (found > known && !value_.compare_exchange_weak(known, found)) {
    }
  }
  float value() const { return value_; }

 private:
  std::atomic<float> value_ = 0;
};

// The size of the OpenMP team, which LibTorch and oneDNN share; 1 inside a task.
int thread_count();

// Runs task(0) to task(tasks - 1). Each thread begins with its own share of them, so that it finds
// the rows that it wrote last in its cache, and then helps the others. Results are reproducible as
// long as a task writes only its own output. Tasks must not throw.
void parallel_for(int64_t tasks, const std::function<void(int64_t)>& task);

// Equal runs of `size` items, one a task.
class Chunks {
 public:
  // `cost` is the number of elements that one item touches.
  Chunks(int64_t size, int64_t cost);

  int64_t step() const { return step_; }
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
