#pragma once

#include <cstdint>

// Counts what a GPU would be asked to do.
namespace mezzo::emulator {

struct Traffic {
  int64_t launches = 0;  // Copies and fills too.
  int64_t bytes =
      0;  // Read and written. A launch that reads the same bytes twice counts them once.

  Traffic operator-(const Traffic& other) const {
    return {launches - other.launches, bytes - other.bytes};
  }
};

// Counts the work of all threads while it is alive. There is one at most.
class Meter {
 public:
  Meter();
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;
  ~Meter();

  Traffic traffic() const { return traffic_; }

  // For the stand-ins, which know their traffic from their arguments.
  static void add(Traffic more);

  // For Mezzo's kernels, whose accesses of 16 bytes are counted as they happen. Narrower ones are
  // not counted at all.
  static void touch(const void* address, bool writes) {
    if (current != nullptr) note(address, writes);
  }
  static void end_launch();

 private:
  static void note(const void* address, bool writes);

  static inline Meter* current = nullptr;
  Traffic traffic_;
};

}  // namespace mezzo::emulator
