#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/files.h"

// Each parser behind one signature, for libFuzzer and for the seeded mutations that CI runs.
namespace mezzo::fuzz {

struct Target {
  std::string_view name;
  // Valid inputs, from tests/fixtures.
  std::vector<std::string> (*seeds)();
  // Writes the input to `folder` and reads it back as Mezzo would.
  void (*read)(std::string_view input, const test::TempDir& folder);
};

std::span<const Target> targets();

// Whether the input is read rather than refused. Anything else throws: an error other than an
// InputError that is short and names the file, or a result that breaks the reader's contract.
bool is_read(const Target& target, std::string_view input, const test::TempDir& folder);

}  // namespace mezzo::fuzz
