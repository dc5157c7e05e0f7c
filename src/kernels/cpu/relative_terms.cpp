#include "kernels/cpu/relative_terms.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

#include "kernels/cpu/convert.h"
#include "kernels/cpu/packed_matmul.h"
#include "kernels/trace.h"

namespace mezzo::kernels {
namespace {

// The distances that a tile meets. Its queries are multiplied with all of them at once, and each
// query then reads its own run of the result.
class Window {
 public:
  Window(const RelativeTerms& terms, const TilePlace& tile)
      : step_(terms.step),
        last_query_(tile.queries - 1),
        size(tile.keys + step_ * last_query_),
        start(terms.origin - step_ * (tile.query + last_query_)),
        column(tile.head * tile.head_dim),
        queries(terms.queries.block(tile.query_token, column, tile.queries, tile.head_dim)),
        positions(terms.positions.block(start, column, size, tile.head_dim)) {}

  // Where a query's run starts in a [queries, size] matrix.
  int64_t run(int64_t query) const { return query * size + step_ * (last_query_ - query); }

 private:
  int64_t step_;
  int64_t last_query_;

 public:
  int64_t size;
  int64_t start;
  int64_t column;
  Operand queries;
  Operand positions;
};

float* scratch(int64_t size) {
  thread_local std::vector<float> memory;
  memory.resize(std::max<size_t>(memory.size(), size));
  return memory.data();
}

// Without branches, so that loops over the keys vectorize.
bool types_match(int32_t a, int32_t b) {
  return (static_cast<int>(a == b) | static_cast<int>(std::min(a, b) < 0)) != 0;
}

int64_t first_row(const RelativeTerms& terms, const TilePlace& tile) {
  return std::max<int64_t>(terms.first - tile.query, 0);
}

}  // namespace

void add_relative_terms(const RelativeTerms& terms, const TilePlace& tile, float* scores) {
  Trace::record({"relative_terms", to_string(terms.queries.dtype)});
  const Window window(terms, tile);
  float* by_distance = scratch(tile.queries * (window.size + 2));
  float* by_type = by_distance + tile.queries * window.size;
  packed_matmul({window.queries, window.positions.transposed(), by_distance});
  widen(terms.type_scores.block(tile.query_token, 2 * tile.head, tile.queries, 2), by_type);

  const int32_t* key_types = terms.key_types + tile.key_token;
  const int64_t keys = tile.keys;
  for (int64_t i = first_row(terms, tile); i < tile.queries; ++i) {
    const float* run = by_distance + window.run(i);
    const int32_t type = terms.query_types[tile.query_token + i];
    const float different = by_type[2 * i];
    const float same = by_type[2 * i + 1];
    float* row = scores + i * keys;
    for (int64_t j = terms.first; j < keys; ++j) {
      row[j] += run[j] + (types_match(type, key_types[j]) ? same : different);
    }
  }
}

void relative_terms_backward(const RelativeTerms& terms, const TilePlace& tile, const float* grad,
                             float scale, bool range_scaled, const RelativeGradients& grads) {
  const Window window(terms, tile);
  const int64_t size = tile.queries * window.size;
  float* by_distance = scratch(2 * size);
  std::fill_n(by_distance, size, 0.0F);

  const int32_t* key_types = terms.key_types + tile.key_token;
  for (int64_t i = 0; i < tile.queries; ++i) {
    const int64_t token = tile.query_token + i;
    std::array<float, 2> by_type{};
    if (i >= first_row(terms, tile)) {
      const float* row = grad + i * tile.keys;
      std::copy(row + terms.first, row + tile.keys, by_distance + window.run(i) + terms.first);
      const int32_t type = terms.query_types[token];
      float different = 0;
      float same = 0;
#pragma omp simd reduction(+ : different, same)
      for (int64_t j = terms.first; j < tile.keys; ++j) {
        const float matched = types_match(type, key_types[j]) ? row[j] : 0;
        same += matched;
        different += row[j] - matched;
      }
      by_type = {different * scale, same * scale};
    }
    std::ranges::copy(by_type, grads.type_scores + token * terms.type_scores.cols + 2 * tile.head);
  }

  const Narrowed rounded{by_distance + size, terms.queries.dtype,
                         range_scaled ? range_scale(abs_max(by_distance, size)) : 1};
  narrow(by_distance, 1, size, rounded, nullptr);
  const Operand operand{.data = rounded.data,
                        .dtype = rounded.dtype,
                        .rows = tile.queries,
                        .cols = window.size,
                        .scale = rounded.scale * scale};
  const int64_t width = terms.queries.cols;
  packed_matmul(
      {operand, window.positions, grads.queries + tile.query_token * width + window.column, width});
  packed_matmul({operand.transposed(), window.queries,
                 grads.positions + window.start * width + window.column, width,
                 /*accumulate=*/true});
}

}  // namespace mezzo::kernels
