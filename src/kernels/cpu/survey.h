#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "kernels/cpu/threads.h"
#include "kernels/cpu/tiles.h"
#include "kernels/operand.h"

// Before a product packs an fp16 matrix as integers, it must know how large each block of each row
// and column is. The kernel that writes the matrix finds that out while the values are in cache.
namespace mezzo::kernels {

inline constexpr int64_t kMostBlockTerms = 256;

// Scaled so that its limit becomes the largest integer, a block has at most the largest norm.
inline constexpr float kLargestInteger = 32'767;
inline constexpr float kLargestNorm = 46'300;

// The length of the blocks of a line with this many terms. Each starts on a cache line.
constexpr int64_t block_terms(int64_t terms, int64_t most = kMostBlockTerms) {
  return equal_part(terms, most, 32);
}

// The order of a survey's 16-bit words for the rows, or for the columns. Each block has a limit for
// every line, in bf16, and then their peaks, in fp16. A peak is the largest magnitude. A limit is
// no less, and is infinite if a value is not finite.
class SurveyLayout {
 public:
  SurveyLayout(int64_t lines, int64_t terms)
      : stride_(round_up(lines, 16)), blocks_(ceil_div(terms, block_terms(terms))) {}

  int64_t blocks() const { return blocks_; }
  int64_t limits(int64_t block) const { return 2 * block * stride_; }
  int64_t peaks(int64_t block) const { return limits(block) + stride_; }
  int64_t words() const { return limits(blocks_); }

 private:
  int64_t stride_;  // Leaves room for a whole vector.
  int64_t blocks_;
};

// A matrix's survey is that of its rows, then that of its columns. No size may be 0.
inline int64_t survey_words(int64_t rows, int64_t cols) {
  return SurveyLayout(rows, cols).words() + SurveyLayout(cols, rows).words();
}
inline Survey survey_at(const uint16_t* words, int64_t rows, int64_t cols) {
  return {words, words + SurveyLayout(rows, cols).words()};
}

// Surveys a tile of x, whose rows are contiguous, into `words`. If that is null it does nothing.
class Surveyor {
 public:
  Surveyor(const Operand& x, uint16_t* words, const Tile& tile)
      : x_(x), words_(words), tile_(tile), next_row_(tile.top) {}
  Surveyor(const Narrowed& x, int64_t rows, int64_t cols, const Tile& tile)
      : Surveyor({x.data, x.dtype, rows, cols}, x.survey, tile) {}

  // Says that the tile's rows up to this one are written.
  void reach(int64_t row) {
    constexpr int64_t kRowsAtOnce = 16;
    const int64_t end = row + 1;
    if (words_ != nullptr && (end % kRowsAtOnce == 0 || end == tile_.bottom)) add_rows(end);
  }

 private:
  void add_rows(int64_t end);

  Operand x_;
  uint16_t* words_;
  Tile tile_;
  int64_t next_row_;
  // For each of the tile's columns, over the rows so far.
  alignas(64) std::array<float, Tiles::kMostSurveyedCols> squares_;
  alignas(64) std::array<float, Tiles::kMostSurveyedCols> peaks_;
};

// x with a survey, which is in `storage` if x had none.
Operand surveyed(const Operand& x, std::vector<uint16_t>& storage);

// A block of integers has the precision of its largest value. That is too little if the large terms
// of one operand meet only small ones of the other, as a huge channel does that the weights undo.
// So this holds if some term's largest values in a, [m, k], and in b, [k, n], have a product within
// a factor of 16 of that of the two operands' largest values. Both are surveyed.
bool has_balanced_terms(const Operand& a, const Operand& b);

}  // namespace mezzo::kernels
