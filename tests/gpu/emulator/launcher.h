#pragma once

#include <cstdint>
#include <functional>

// Runs a CUDA kernel on the host: blocks in a loop, and a block's threads as fibers. A warp runs on
// until the next barrier before another starts, and the order of warps alternates, so that a
// missing barrier changes the result.
namespace mezzo::emulator {

struct Extent {
  unsigned x;
};

// Of the running fiber.
struct Place {
  Extent thread;
  Extent block;
  Extent blocks;
};
inline Place place;  // NOLINT(readability-identifier-naming)

// A test's kernel sets this. The host learns of a fault when it next waits, and every call fails
// from then on.
struct Fault {
  bool has_happened = false;
  bool is_known = false;
};
inline Fault fault;  // NOLINT(readability-identifier-naming)

// Throws if threads part ways at a barrier or a shuffle. `threads` is a number of whole warps.
void run_grid(unsigned blocks, unsigned threads, const std::function<void()>& kernel);

// These are for a running kernel.
void wait_for_block();
uint64_t exchange_in_warp(uint64_t offered, int from_lane);
void require(bool condition, const char* rule);

}  // namespace mezzo::emulator
