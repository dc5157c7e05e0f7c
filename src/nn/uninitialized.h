#pragma once

#include <utility>

namespace mezzo {

// While one is alive, layers built on this thread leave their weights uninitialised. Drawing
// BERT-base's only to overwrite them takes longer than loading them.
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

}  // namespace mezzo
