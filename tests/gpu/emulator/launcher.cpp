#include "gpu/emulator/launcher.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstddef>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

// swapcontext makes a system call each time, so it only starts a fiber.
// NOLINTBEGIN(modernize-avoid-setjmp-longjmp)
namespace mezzo::emulator {
namespace {

constexpr unsigned kWarpSize = 32;
constexpr size_t kStackBytes = size_t{128} << 10U;

enum class Stop : std::uint8_t { shuffle, barrier, end };

struct Fiber {
  std::jmp_buf resume_point;
  Stop stop;
  uint64_t offered;
  uint64_t received;
  int from_lane;
  std::array<std::byte, kStackBytes> stack;
};

struct Scheduler {
  std::mutex mutex;
  std::vector<std::unique_ptr<Fiber>> fibers;
  std::jmp_buf resume_point{};
  const std::function<void()>* kernel = nullptr;
  const char* broken_rule = nullptr;
  bool backwards = false;
} scheduler;

Fiber& running_fiber() {
  return *scheduler.fibers[place.thread.x];
}

void pause_at(Stop stop) {
  running_fiber().stop = stop;
  if (_setjmp(running_fiber().resume_point) == 0) _longjmp(scheduler.resume_point, 1);
}

[[noreturn]] void serve_kernels() {
  for (;;) {
    pause_at(Stop::end);
    (*scheduler.kernel)();
  }
}

void add_fiber() {
  place.thread.x = scheduler.fibers.size();
  Fiber& fiber = *scheduler.fibers.emplace_back(std::make_unique_for_overwrite<Fiber>());
  ucontext_t context{};
  getcontext(&context);
  context.uc_stack.ss_sp = fiber.stack.data();
  context.uc_stack.ss_size = fiber.stack.size();
  makecontext(&context, serve_kernels, 0);
  if (_setjmp(scheduler.resume_point) == 0) setcontext(&context);
}

Stop resume(unsigned thread) {
  place.thread.x = thread;
  if (_setjmp(scheduler.resume_point) == 0) _longjmp(running_fiber().resume_point, 1);
  return running_fiber().stop;
}

// Up to a barrier or the end.
Stop run_warp(unsigned warp) {
  const unsigned first = warp * kWarpSize;
  for (;;) {
    const Stop stop = resume(first);
    for (unsigned lane = 1; lane < kWarpSize; ++lane) {
      if (resume(first + lane) != stop) throw std::logic_error("the lanes of a warp parted ways");
    }
    if (stop != Stop::shuffle) return stop;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      Fiber& fiber = *scheduler.fibers[first + lane];
      fiber.received = scheduler.fibers[first + fiber.from_lane % kWarpSize]->offered;
    }
  }
}

void run_block(unsigned warps) {
  scheduler.backwards = !scheduler.backwards;
  for (unsigned waiting = warps; waiting > 0;) {
    waiting = 0;
    for (unsigned i = 0; i < warps; ++i) {
      if (run_warp(scheduler.backwards ? warps - 1 - i : i) == Stop::barrier) ++waiting;
    }
    if (waiting % warps != 0) throw std::logic_error("only some warps reached a barrier");
  }
}

}  // namespace

void run_grid(unsigned blocks, unsigned threads, const std::function<void()>& kernel) {
  const std::scoped_lock lock(scheduler.mutex);
  while (scheduler.fibers.size() < threads) add_fiber();
  scheduler.kernel = &kernel;
  place.blocks.x = blocks;
  try {
    for (place.block.x = 0; place.block.x < blocks; ++place.block.x) run_block(threads / kWarpSize);
  } catch (const std::logic_error&) {
    scheduler.fibers.clear();  // They are in the middle of this kernel.
    throw;
  }
  if (const char* rule = std::exchange(scheduler.broken_rule, nullptr))
    throw std::logic_error(rule);
}

void wait_for_block() {
  pause_at(Stop::barrier);
}

uint64_t exchange_in_warp(uint64_t offered, int from_lane) {
  running_fiber().offered = offered;
  running_fiber().from_lane = from_lane;
  pause_at(Stop::shuffle);
  return running_fiber().received;
}

void require(bool condition, const char* rule) {
  if (!condition) scheduler.broken_rule = rule;
}

}  // namespace mezzo::emulator
// NOLINTEND(modernize-avoid-setjmp-longjmp)
