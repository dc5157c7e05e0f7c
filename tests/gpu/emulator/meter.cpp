#include "gpu/emulator/meter.h"

#include <array>
#include <bitset>
#include <cstddef>
#include <unordered_map>

#include "gpu/emulator/memory.h"

namespace mezzo::emulator {
namespace {

constexpr uintptr_t kAccess = 16;
constexpr uintptr_t kPage = 4096;

// For each page that the running kernel has touched: what it read, and what it wrote.
std::unordered_map<const std::byte*, std::array<std::bitset<kPage / kAccess>, 2>> touched;

}  // namespace

Meter::Meter() {
  current = this;
}

Meter::~Meter() {
  current = nullptr;
}

void Meter::add(Traffic more) {
  if (current == nullptr) return;
  current->traffic_.launches += more.launches;
  current->traffic_.bytes += more.bytes;
}

void Meter::note(const void* address, bool writes) {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(address) % kPage;
  touched[static_cast<const std::byte*>(address) - offset][writes ? 1 : 0].set(offset / kAccess);
}

void Meter::end_launch() {
  Traffic launch{.launches = 1};
  // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): it is a sum.
  for (const auto& [page, uses] : touched) {
    if (!is_on_device(page)) continue;  // Registers and shared memory.
    launch.bytes += static_cast<int64_t>((uses[0].count() + uses[1].count()) * kAccess);
  }
  touched.clear();
  add(launch);
}

}  // namespace mezzo::emulator
