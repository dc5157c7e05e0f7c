#pragma once

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>

#include <cstdint>
#include <utility>
#include <vector>

namespace mezzo {

// While one is alive, layers built on this thread give their weights neither values nor memory.
// Drawing BERT-base's only to overwrite them takes longer than loading them, and a config may ask
// for more than its checkpoint holds.
class Uninitialized {
 public:
  Uninitialized() : outer_(std::exchange(flag(), true)) {}
  Uninitialized(const Uninitialized&) = delete;
  Uninitialized& operator=(const Uninitialized&) = delete;
  ~Uninitialized() { flag() = outer_; }

  static bool active() { return flag(); }

 private:
  static bool& flag() {
    thread_local bool value = false;
    return value;
  }

  bool outer_;
};

// Under Uninitialized it has only its shape, until `set_data` gives it memory.
inline at::Tensor empty_parameter(at::IntArrayRef sizes) {
  if (!Uninitialized::active()) return at::empty(sizes);
  return at::empty_strided(sizes, std::vector<int64_t>(sizes.size(), 0));
}

}  // namespace mezzo
