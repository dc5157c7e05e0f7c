#include "models/common/output_rows.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "models/common/sequences.h"

namespace mezzo {

OutputRows OutputRows::all(const Packing& input) {
  OutputRows rows;
  rows.packing_ = input;
  return rows;
}

OutputRows OutputRows::first(const Packing& input) {
  return at(input, first_rows(input));
}

OutputRows OutputRows::at(const Packing& input, at::IntArrayRef rows) {
  check_rows(rows, input);
  std::vector<bool> wanted(input.tokens());
  for (const int64_t row : rows) wanted[row] = true;

  std::vector<int64_t> computed;
  std::vector<int64_t> lengths;
  for (int64_t i = 0; i < input.sequences(); ++i) {
    const int64_t before = std::ssize(computed);
    for (int64_t row = input.offsets()[i]; row < input.offsets()[i + 1]; ++row) {
      if (wanted[row]) computed.push_back(row);
    }
    // A Packing has no empty sequences.
    if (std::ssize(computed) == before) computed.push_back(input.offsets()[i]);
    lengths.push_back(std::ssize(computed) - before);
  }

  OutputRows result = all(Packing::from_lengths(lengths));
  if (!std::ranges::equal(rows, computed)) {
    std::vector<int64_t>& asked = result.asked_.emplace();
    for (const int64_t row : rows) {
      asked.push_back(std::ranges::lower_bound(computed, row) - computed.begin());
    }
  }
  if (std::ssize(computed) < input.tokens()) result.computed_ = std::move(computed);
  return result;
}

at::Tensor OutputRows::operator()(const at::Tensor& x) const {
  return computed_ ? rows_at(x, *computed_) : x;
}

at::Tensor OutputRows::as_asked(const at::Tensor& computed) const {
  return asked_ ? rows_at(computed, *asked_) : computed;
}

}  // namespace mezzo
