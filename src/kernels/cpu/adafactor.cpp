#include "kernels/cpu/adafactor.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <vector>

#include "kernels/cpu/targets.h"
#include "kernels/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/adafactor.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mezzo::kernels::HWY_NAMESPACE {
namespace {

using Doubles = hn::ScalableTag<double>;
using Wide = hn::Vec<Doubles>;
constexpr Doubles kDoubles;
constexpr hn::Rebind<float, Doubles> kNarrow;
constexpr int64_t kWideLanes = hn::MaxLanes(kDoubles);

// A matrix is cut by its shape alone, so that sums are grouped alike whatever the number of
// threads. Each band has column sums of its own, so bands are tall and few.
constexpr int64_t kMinBandRows = 64;
constexpr int64_t kMinBandElements = 32768;
constexpr int64_t kMaxBands = 64;

// Tensors are updated in groups of about this size a thread, so that the second and third pass over
// a gradient find it in the cache.
constexpr int64_t kGroupElements = 1 << 19;

// Rows summed side by side. They hide each other's latency and share the accesses to a column.
constexpr int64_t kBlockRows = 4;

// Rows of one matrix: one task of a pass.
struct Band {
  size_t tensor;
  int64_t rows;
  int64_t cols;
  float* weight;
  const float* grad;
  double* row_moment;

  // u = grad * row factor * column factor. A row without gradient has the factor 0, and is skipped.
  std::vector<double> row_factors;
  const double* column_factors = nullptr;

  std::vector<double> column_sums;  // Of grad^2.
  double row_moment_sum = 0;
  double update_sum = 0;  // Of u^2.
};

struct Matrix {
  double* column_moment;
  size_t first_band;
  size_t bands;
};

// As for_each_vector, in vectors of doubles.
template <class Body>
HWY_INLINE void for_each_wide(int64_t size, const Body& body) {
  int64_t i = 0;
  for (; i + kWideLanes <= size; i += kWideLanes) body(i, Whole());
  if (i < size) body(i, size - i);
}

template <class Count>
HWY_INLINE Wide load_wide(const float* from, Count n) {
  return hn::PromoteTo(kDoubles, load_lanes(kNarrow, from, n));
}

// Calls body.operator()<height>(row) for blocks that cover [0, rows).
template <class Body>
HWY_INLINE void for_each_block(int64_t rows, const Body& body) {
  int64_t row = 0;
  for (; row + kBlockRows <= rows; row += kBlockRows) body.template operator()<kBlockRows>(row);
  for (; row < rows; ++row) body.template operator()<1>(row);
}

// `sum` is that of `count` squares of the gradient as it is stored.
double next_moment(double moment, double sum, int64_t count, double beta2,
                   const AdafactorConstants& constants) {
  const double mean =
      sum * constants.grad_factor * constants.grad_factor / static_cast<double>(count);
  return beta2 * moment + (1 - beta2) * (mean + constants.eps);
}

// The first pass: moves the row moments, and sums the columns.
void sum_squares(Band& band, double beta2, const AdafactorConstants& constants) {
  const int64_t cols = band.cols;
  band.row_factors.resize(band.rows);
  band.column_sums.resize(cols);
  double* column_sums = band.column_sums.data();
  for_each_block(band.rows, [&]<int64_t Height>(int64_t top) HWY_ATTR {
    const float* grad = band.grad + top * cols;
    std::array<Wide, Height> sums;
    for (Wide& sum : sums) sum = hn::Zero(kDoubles);
    for_each_wide(cols, [&](int64_t j, auto n) HWY_ATTR {
      Wide column = load_lanes(kDoubles, column_sums + j, n);
      for (int64_t i = 0; i < Height; ++i) {
        const Wide g = load_wide(grad + i * cols + j, n);
        sums[i] = hn::MulAdd(g, g, sums[i]);
        column = hn::MulAdd(g, g, column);
      }
      store_lanes(column, kDoubles, column_sums + j, n);
    });
    for (int64_t i = 0; i < Height; ++i) {
      const double sum = hn::ReduceSum(kDoubles, sums[i]);
      double& moment = band.row_moment[top + i];
      moment = next_moment(moment, sum, cols, beta2, constants);
      band.row_moment_sum += moment;
      band.row_factors[top + i] = sum == 0 ? 0 : constants.grad_factor / std::sqrt(moment);
    }
  });
}

// Moves the column moments of the matrix that `bands` make up. The first band's column sums become
// the column factors of all.
void factor_columns(std::span<Band> bands, double* moments, const AdafactorTensor& tensor,
                    const AdafactorConstants& constants) {
  double* columns = bands.front().column_sums.data();
  double row_moment_sum = bands.front().row_moment_sum;
  for (const Band& band : bands.subspan(1)) {
    for (int64_t j = 0; j < tensor.cols; ++j) columns[j] += band.column_sums[j];
    row_moment_sum += band.row_moment_sum;
  }
  for (int64_t j = 0; j < tensor.cols; ++j) {
    moments[j] = next_moment(moments[j], columns[j], tensor.rows, tensor.beta2, constants);
  }
  const Wide row_mean = hn::Set(kDoubles, row_moment_sum / static_cast<double>(tensor.rows));
  for_each_wide(tensor.cols, [&](int64_t j, auto n) HWY_ATTR {
    const Wide factor = hn::Sqrt(hn::Div(row_mean, load_lanes(kDoubles, moments + j, n)));
    store_lanes(factor, kDoubles, columns + j, n);
  });
  for (Band& band : bands) band.column_factors = columns;
}

// The second pass.
void measure_update(Band& band) {
  const int64_t cols = band.cols;
  for_each_block(band.rows, [&]<int64_t Height>(int64_t top) HWY_ATTR {
    const double* factors = band.row_factors.data() + top;
    if (std::count(factors, factors + Height, 0.0) == Height) return;
    const float* grad = band.grad + top * cols;
    std::array<Wide, Height> sums;
    for (Wide& sum : sums) sum = hn::Zero(kDoubles);
    for_each_wide(cols, [&](int64_t j, auto n) HWY_ATTR {
      const Wide column = load_lanes(kDoubles, band.column_factors + j, n);
      for (int64_t i = 0; i < Height; ++i) {
        const Wide u = hn::Mul(load_wide(grad + i * cols + j, n), column);
        sums[i] = hn::MulAdd(u, u, sums[i]);
      }
    });
    for (int64_t i = 0; i < Height; ++i) {
      band.update_sum += factors[i] * factors[i] * hn::ReduceSum(kDoubles, sums[i]);
    }
  });
}

// The third pass.
void apply_update(const Band& band, double decay, double step_size) {
  const double* column_factors = band.column_factors;
  const Wide keep = hn::Set(kDoubles, decay);
  for (int64_t row = 0; row < band.rows; ++row) {
    if (band.row_factors[row] == 0 && decay == 1) continue;
    float* weight = band.weight + row * band.cols;
    const float* grad = band.grad + row * band.cols;
    const Wide step = hn::Set(kDoubles, step_size * band.row_factors[row]);
    for_each_wide(band.cols, [&](int64_t j, auto n) HWY_ATTR {
      const Wide u = hn::Mul(load_wide(grad + j, n), load_lanes(kDoubles, column_factors + j, n));
      const Wide w = hn::NegMulAdd(step, u, hn::Mul(load_wide(weight + j, n), keep));
      store_lanes(hn::DemoteTo(kNarrow, w), kNarrow, weight + j, n);
    });
  }
}

int64_t size_of(const AdafactorTensor& tensor) {
  return tensor.matrices * tensor.rows * tensor.cols;
}

struct Layout {
  std::vector<Matrix> matrices;
  std::vector<Band> bands;
};

Layout cut_into_bands(std::span<const AdafactorTensor> tensors) {
  Layout layout;
  for (size_t index = 0; index < tensors.size(); ++index) {
    const AdafactorTensor& t = tensors[index];
    const int64_t height =
        std::max({kMinBandRows, ceil_div(kMinBandElements, t.cols), ceil_div(t.rows, kMaxBands)});
    for (int64_t matrix = 0; matrix < t.matrices; ++matrix) {
      layout.matrices.push_back({t.column_moment + matrix * t.cols, layout.bands.size(),
                                 static_cast<size_t>(ceil_div(t.rows, height))});
      for (int64_t top = 0; top < t.rows; top += height) {
        const int64_t row = matrix * t.rows + top;
        layout.bands.push_back({index, std::min(height, t.rows - top), t.cols,
                                t.weight + row * t.cols, t.grad + row * t.cols,
                                t.row_moment + row});
      }
    }
  }
  return layout;
}

void update_group(std::span<const AdafactorTensor> tensors, const AdafactorConstants& constants) {
  Layout layout = cut_into_bands(tensors);
  const std::span<Band> bands = layout.bands;
  parallel_for(std::ssize(bands), [&](int64_t i) HWY_ATTR {
    sum_squares(bands[i], tensors[bands[i].tensor].beta2, constants);
  });
  parallel_for(std::ssize(layout.matrices), [&](int64_t i) HWY_ATTR {
    const Matrix& matrix = layout.matrices[i];
    factor_columns(bands.subspan(matrix.first_band, matrix.bands), matrix.column_moment,
                   tensors[bands[matrix.first_band].tensor], constants);
  });
  parallel_for(std::ssize(bands), [&](int64_t i) HWY_ATTR { measure_update(bands[i]); });

  std::vector<double> update_sums(tensors.size());
  for (const Band& band : bands) update_sums[band.tensor] += band.update_sum;
  parallel_for(std::ssize(bands), [&](int64_t i) HWY_ATTR {
    const size_t index = bands[i].tensor;
    const double rms = std::sqrt(update_sums[index] / static_cast<double>(size_of(tensors[index])));
    apply_update(bands[i], tensors[index].decay, constants.step_size / std::max(1.0, rms));
  });
}

void adafactor(std::span<const AdafactorTensor> tensors, const AdafactorConstants& constants) {
  trace("adafactor");
  const int64_t group_elements = kGroupElements * thread_count();
  while (!tensors.empty()) {
    size_t count = 0;
    for (int64_t elements = 0; count < tensors.size() && elements < group_elements; ++count) {
      elements += size_of(tensors[count]);
    }
    update_group(tensors.first(count), constants);
    tensors = tensors.subspan(count);
  }
}

}  // namespace
}  // namespace mezzo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mezzo::kernels {

void adafactor(std::span<const AdafactorTensor> tensors, const AdafactorConstants& constants) {
  MEZZO_DISPATCH(adafactor)(tensors, constants);
}

}  // namespace mezzo::kernels
#endif
