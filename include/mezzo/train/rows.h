#pragma once

#include <cstdint>
#include <map>
#include <random>
#include <span>
#include <string>
#include <variant>

#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

enum class Split : std::uint8_t { train, validation, test };

/// The records of one batch, by their positions from 0.
using Rows = std::span<const int64_t>;

/// By name, without an `eval_` before it. NaN where one is undefined.
using Metrics = std::map<std::string, double>;

/// What the results say of the records themselves, such as `truncated_samples`.
using Facts = std::map<std::string, std::variant<int64_t, std::string>>;

/// For a record's masks or negatives, which then depend on neither its batch nor earlier steps. The
/// standard fixes this engine's output, but not that of `std::shuffle` or the distributions.
inline std::mt19937_64 random_for_row(uint64_t seed, uint64_t epoch, uint64_t row) {
  std::seed_seq seeds{seed, seed >> 32U, epoch, row, row >> 32U};
  return std::mt19937_64(seeds);
}

}  // namespace MEZZO_PUBLIC mezzo
