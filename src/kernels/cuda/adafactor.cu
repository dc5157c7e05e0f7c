// Every sum has a fixed order: blocks leave their shares in scratch, and the next pass adds them.

#include "kernels/cuda/optimizer.h"

#include "kernels/cuda/pack.cuh"
#include "kernels/cuda/table.cuh"

namespace mezzo::kernels::cuda {
namespace {

constexpr int kBandRows = 64;

struct Factored {
  __host__ __device__ int64_t bands() const { return blocks_for(tensor.rows, kBandRows); }
  __host__ __device__ int64_t strips() const { return blocks_for(tensor.cols, kThreads); }

  AdafactorTensor tensor;
  double* column_squares;  // [matrices, bands, cols]
  double* column_factors;  // [matrices, cols]: u is g * column_factor / sqrt(row_moment).
  double* update_squares;  // [matrices, bands]
};

struct FactoredPass {
  Table<Factored> table;
  AdafactorConstants constants;
};

// A block's rows, numbered through the whole stack of matrices.
struct Band {
  __device__ explicit Band(const Entry<Factored>& entry)
      : index(entry.own_block()), matrix(index / entry.item.bands()) {
    const int64_t rows = entry.item.tensor.rows;
    begin = matrix * rows + index % entry.item.bands() * kBandRows;
    end = least(begin + kBandRows, (matrix + 1) * rows);
  }

  int64_t index;
  int64_t matrix;
  int64_t begin;
  int64_t end;
};

// For a warp.
template <class Use>
__device__ __forceinline__ void each_pack_of_row(int64_t row, int64_t cols, const Use& use) {
  for (int64_t j = int64_t{lane_index()} * kPack; j < cols; j += int64_t{kLanes} * kPack) {
    use(Place(row, j, cols));
  }
}

// `squares` is the sum of `count` squared gradients, before their factor.
__device__ inline double updated_moment(double moment, double squares, int64_t count, double beta2,
                                        const AdafactorConstants& c) {
  const double mean = squares * c.grad_factor * c.grad_factor / static_cast<double>(count);
  return beta2 * moment + (1 - beta2) * (mean + c.eps);
}

__global__ void __launch_bounds__(kThreads) update_rows(FactoredPass args) {
  const Entry<Factored> entry = args.table.of_block();
  const AdafactorTensor& t = entry.item.tensor;
  const Band band(entry);
  for (int64_t row = band.begin + warp_index(); row < band.end; row += kWarps) {
    double squares = 0;
    each_pack_of_row(row, t.cols, [&](Place at) {
      const Pack g = read(t.grad, t.cols, at);
      each_value([&](int i) { squares += double{g[i]} * g[i]; });
    });
    squares = over_warp<Sum>(squares);
    if (lane_index() != 0) continue;
    t.row_moment[row] = updated_moment(t.row_moment[row], squares, t.cols, t.beta2, args.constants);
  }
  for (int64_t j = thread_index(); j < t.cols; j += kThreads) {
    double squares = 0;
#pragma unroll 8
    for (int64_t row = band.begin; row < band.end; ++row) {
      const double g = t.grad[row * t.cols + j];
      squares += g * g;
    }
    entry.item.column_squares[band.index * t.cols + j] = squares;
  }
}

// A block takes some columns of a matrix.
__global__ void __launch_bounds__(kThreads) update_columns(FactoredPass args) {
  const Entry<Factored> entry = args.table.of_block();
  const Factored& x = entry.item;
  const AdafactorTensor& t = x.tensor;
  const int64_t matrix = entry.own_block() / x.strips();
  double of_rows = 0;
  for (int64_t row = thread_index(); row < t.rows; row += kThreads) {
    of_rows += t.row_moment[matrix * t.rows + row];
  }
  const double row_mean = over_block<Sum>(of_rows) / static_cast<double>(t.rows);

  const int64_t j = entry.own_block() % x.strips() * kThreads + thread_index();
  if (j >= t.cols) return;
  double squares = 0;
#pragma unroll 8
  for (int64_t band = 0; band < x.bands(); ++band) {
    squares += x.column_squares[(matrix * x.bands() + band) * t.cols + j];
  }
  double& moment = t.column_moment[matrix * t.cols + j];
  moment = updated_moment(moment, squares, t.rows, t.beta2, args.constants);
  x.column_factors[matrix * t.cols + j] = args.constants.grad_factor * sqrt(row_mean / moment);
}

// Calls `use(u, place)` for this thread's packs of the band, with u before it is clipped.
template <class Use>
__device__ __forceinline__ void each_update(const Factored& x, const Band& band, const Use& use) {
  const AdafactorTensor& t = x.tensor;
  const double* of_column = x.column_factors + band.matrix * t.cols;
  for (int64_t row = band.begin + warp_index(); row < band.end; row += kWarps) {
    const double of_row = 1 / sqrt(t.row_moment[row]);
    each_pack_of_row(row, t.cols, [&](Place at) {
      const Pack g = read(t.grad, t.cols, at);
      std::array<double, kPack> u;
      each_value(
          [&](int i) { u[i] = i < at.count ? g[i] * of_row * of_column[at.column + i] : 0; });
      use(u, at);
    });
  }
}

__global__ void __launch_bounds__(kThreads) measure_updates(FactoredPass args) {
  const Entry<Factored> entry = args.table.of_block();
  const Band band(entry);
  double squares = 0;
  each_update(entry.item, band, [&](const auto& u, Place /*at*/) {
    each_value([&](int i) { squares += u[i] * u[i]; });
  });
  squares = over_block<Sum>(squares);
  if (thread_index() == 0) entry.item.update_squares[band.index] = squares;
}

__global__ void __launch_bounds__(kThreads) apply_updates(FactoredPass args) {
  const Entry<Factored> entry = args.table.of_block();
  const Factored& x = entry.item;
  const AdafactorTensor& t = x.tensor;
  double squares = 0;
  for (int64_t band = thread_index(); band < t.matrices * x.bands(); band += kThreads) {
    squares += x.update_squares[band];
  }
  const auto count = static_cast<double>(t.matrices * t.rows * t.cols);
  const double step = args.constants.step_size / fmax(sqrt(over_block<Sum>(squares) / count), 1.0);
  each_update(x, Band(entry), [&](const auto& u, Place at) {
    Pack weight = read(t.weight, t.cols, at);
    each_value([&](int i) { weight[i] = static_cast<float>(weight[i] * t.decay - step * u[i]); });
    write(weight, t.weight, t.cols, at);
  });
}

}  // namespace

void adafactor(Queue& queue, std::span<const AdafactorTensor> tensors,
               const AdafactorConstants& constants) {
  std::vector<Factored> items;
  items.reserve(tensors.size());
  for (const AdafactorTensor& t : tensors) {
    Factored& x = items.emplace_back(Factored{t});
    const int64_t bands = t.matrices * x.bands();
    x.column_squares = static_cast<double*>(
        queue.scratch(((bands + t.matrices) * t.cols + bands) * sizeof(double)));
    x.column_factors = x.column_squares + bands * t.cols;
    x.update_squares = x.column_factors + t.matrices * t.cols;
  }
  const auto pass = [&](auto parts) {
    const auto blocks = [&](const Factored& x) { return x.tensor.matrices * (x.*parts)(); };
    return FactoredPass{Table(queue, std::span<const Factored>(items), blocks), constants};
  };
  const FactoredPass by_band = pass(&Factored::bands);
  const FactoredPass by_strip = pass(&Factored::strips);
  launch(queue, "adafactor", update_rows, by_band.table.blocks, by_band);
  launch(queue, "adafactor", update_columns, by_strip.table.blocks, by_strip);
  launch(queue, "adafactor", measure_updates, by_band.table.blocks, by_band);
  launch(queue, "adafactor", apply_updates, by_band.table.blocks, by_band);
}

}  // namespace mezzo::kernels::cuda
