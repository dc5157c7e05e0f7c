// libFuzzer's entry points. MEZZO_FUZZ_TARGET names the target, or else the program lists them.
// If MEZZO_FUZZ_SEEDS names a folder, the target's seeds are written to it first.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>

#include "fuzz/targets.h"
#include "io/files/file.h"

namespace mezzo::fuzz {
namespace {

const Target& chosen_target() {
  const char* name = std::getenv("MEZZO_FUZZ_TARGET");
  for (const Target& target : targets()) {
    if (name != nullptr && target.name == name) return target;
  }
  for (const Target& target : targets()) std::cout << target.name << '\n';
  std::exit(name == nullptr ? EXIT_SUCCESS : EXIT_FAILURE);
}

void write_seeds(const Target& target, const std::filesystem::path& folder) {
  io::create_folder(folder);
  int number = 0;
  for (const std::string& seed : target.seeds()) {
    io::write_file(folder / ("seed-" + std::to_string(++number)), seed);
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const Target& target = chosen_target();
  if (const char* folder = std::getenv("MEZZO_FUZZ_SEEDS")) write_seeds(target, folder);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const Target& target = chosen_target();
  static const test::TempDir folder;
  is_read(target, {reinterpret_cast<const char*>(data), size}, folder);
  return 0;
}
// NOLINTEND(readability-identifier-naming)

}  // namespace mezzo::fuzz
