#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

/// Where each sequence lies in a `[tokens, width]` tensor that holds them end to end, unpadded.
class Packing {
 public:
  /// Holds no sequence.
  Packing() = default;

  /// Throws InputError unless every length is positive.
  static Packing from_lengths(std::span<const int64_t> lengths);

  /// For a `[sequences, length, width]` tensor that is flattened to `[tokens, width]`. Throws
  /// InputError for a negative count, or for sequences of no length.
  static Packing uniform(int64_t sequences, int64_t length);

  int64_t sequences() const { return static_cast<int64_t>(offsets_.size()) - 1; }
  int64_t tokens() const { return offsets_.back(); }
  int64_t max_length() const { return max_length_; }

  /// Throws `std::out_of_range` if there is no such sequence.
  int64_t length(int64_t sequence) const {
    return offsets_.at(sequence + 1) - offsets_.at(sequence);
  }

  /// `[sequences + 1]`: sequence `i` is the rows from `offsets()[i]` up to `offsets()[i + 1]`.
  std::span<const int64_t> offsets() const { return offsets_; }

 private:
  std::vector<int64_t> offsets_{0};
  int64_t max_length_ = 0;
};

}  // namespace MEZZO_PUBLIC mezzo
