#pragma once

#include <cstddef>

// The emulated device's memory. A block starts as NaNs and ends at a page that cannot be touched,
// so a kernel that reads what nobody wrote, or runs past the end, is found out.
namespace mezzo::emulator {

void* allocate(size_t bytes);
void release(void* data);
bool is_on_device(const void* address);

}  // namespace mezzo::emulator
