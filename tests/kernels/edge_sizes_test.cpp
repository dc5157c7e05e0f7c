// The kernels on sizes around a vector or a tile: every element is right, and nothing past the last
// is touched.

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "kernels/cpu/activation.h"
#include "kernels/cpu/attention.h"
#include "kernels/cpu/convert.h"
#include "kernels/cpu/dropout.h"
#include "kernels/cpu/layer_norm.h"
#include "kernels/cpu/softmax.h"
#include "kernels/fenced.h"

namespace mezzo::kernels::test {
namespace {

constexpr DropoutMask kHalf{0.5, 7};

double mask(int64_t row, int64_t col) {
  return kHalf.keeps(row, col) ? 2 : 0;
}

double sum_of(int64_t count, const auto& term) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += term(i);
  return sum;
}

// The values are about 1, so a misplaced one is far off. The other tests bound the rounding.
testing::AssertionResult holds(const Fenced& actual,
                               const std::function<double(int64_t, int64_t)>& expected,
                               double tolerance = 1e-4) {
  tolerance += 2 * unit_roundoff(actual.target().dtype);
  for (int64_t i = 0; i < actual.rows(); ++i) {
    for (int64_t j = 0; j < actual.cols(); ++j) {
      const double wanted = expected(i, j);
      if (std::abs(actual(i, j) - wanted) <= tolerance * (1 + std::abs(wanted))) continue;
      return testing::AssertionFailure()
             << "(" << i << ", " << j << ") of " << actual.rows() << " x " << actual.cols()
             << " is " << actual(i, j) << ", not " << wanted;
    }
  }
  return testing::AssertionSuccess();
}

class EdgeSizes : public KernelTest {
 public:
  // Multiples of 1/64 in (-1, 1], which every dtype holds exactly.
  Fenced values(int64_t rows, int64_t cols, Dtype type = Dtype::fp32) {
    return {rows, cols, type, [&] { return static_cast<float>(random_size(128) - 64) / 64; }};
  }

  // No rows, every remainder of the widest vector, and both sides of longer strides.
  std::vector<std::pair<int64_t, int64_t>> shapes() {
    std::vector<std::pair<int64_t, int64_t>> all{{0, 5}, {1, 1}};
    for (int64_t cols = 1; cols <= 33; ++cols) all.emplace_back(random_size(5), cols);
    for (const int64_t cols : {63, 64, 65, 127, 128, 129}) all.emplace_back(random_size(3), cols);
    return all;
  }
};

TEST_P(EdgeSizes, ConversionsAndDropout) {
  for (const auto& [rows, cols] : shapes()) {
    const Fenced x = values(rows, cols);
    const Fenced narrowed(rows, cols, dtype());
    const Fenced sums(1, cols);
    const Fenced out(rows, cols);
    narrow(x.floats(), rows, cols, narrowed.target(), sums.floats());
    widen(narrowed.operand(), out.floats());
    EXPECT_TRUE(holds(out, [&](int64_t i, int64_t j) { return x(i, j); }, 0));
    EXPECT_TRUE(holds(sums, [&](int64_t, int64_t j) {
      return sum_of(x.rows(), [&](int64_t i) { return x(i, j); });
    }));

    float largest = 0;
    for (int64_t i = 0; i < rows * cols; ++i) largest = std::max(largest, std::abs(x.floats()[i]));
    EXPECT_EQ(abs_max(x.floats(), rows * cols), largest);

    dropout(x.floats(), rows, cols, kHalf, out.floats());
    EXPECT_TRUE(holds(out, [&](int64_t i, int64_t j) { return x(i, j) * mask(i, j); }, 0));
  }
}

TEST_P(EdgeSizes, GatedActivation) {
  for (const auto& [rows, cols] : shapes()) {
    const Fenced z = values(rows, cols);
    const Fenced linear = values(rows, cols);
    const Fenced out(rows, cols, dtype());
    const Fenced saved_z(rows, cols, dtype());
    const Fenced saved_linear(rows, cols, dtype());
    activate({Activation::relu, rows, cols, z.floats(), linear.floats(), kHalf, out.target(),
              saved_z.target(), saved_linear.target()});
    const auto gate = [&](int64_t i, int64_t j) { return z(i, j) > 0 ? mask(i, j) : 0; };
    EXPECT_TRUE(
        holds(out, [&](int64_t i, int64_t j) { return gate(i, j) * z(i, j) * linear(i, j); }));

    const Fenced grad = values(rows, cols);
    const Fenced grad_z(rows, cols, dtype());
    activate_backward({Activation::relu, grad.floats(), saved_z.operand(), saved_linear.operand(),
                       kHalf, grad_z.target(), out.target()});
    EXPECT_TRUE(holds(
        grad_z, [&](int64_t i, int64_t j) { return grad(i, j) * gate(i, j) * linear(i, j); }));
    EXPECT_TRUE(
        holds(out, [&](int64_t i, int64_t j) { return grad(i, j) * gate(i, j) * z(i, j); }));
  }
}

void check_norm(NormKind kind, const Fenced& x, const Fenced& weight, const Fenced& grad,
                Dtype dtype) {
  const int64_t rows = x.rows();
  const int64_t cols = x.cols();
  const Fenced y(rows, cols);
  const Fenced unit(rows, cols, dtype);
  const Fenced factors(rows, 1);
  layer_norm({kind,
              rows,
              cols,
              x.floats(),
              {},
              nullptr,
              weight.floats(),
              weight.floats(),
              0.25F,
              false,
              y.floats(),
              nullptr,
              unit.target(),
              factors.floats()});
  const Fenced grad_x(rows, cols);
  const Fenced grad_weight(1, cols);
  layer_norm_backward({kind,
                       grad.floats(),
                       nullptr,
                       unit.operand(),
                       factors.floats(),
                       weight.floats(),
                       {},
                       grad_x.floats(),
                       nullptr,
                       grad_weight.floats(),
                       nullptr});

  const auto mean = [&](const auto& term) {
    return sum_of(cols, term) / static_cast<double>(cols);
  };
  const auto g = [&](int64_t i, int64_t j) { return grad(i, j) * weight(0, j); };
  std::vector<double> center(rows);
  std::vector<double> variance(rows, 1);
  std::vector<double> mean_g(rows);
  std::vector<double> along_unit(rows);
  for (int64_t i = 0; i < rows && kind != NormKind::none; ++i) {
    if (kind == NormKind::layer) {
      center[i] = mean([&](int64_t j) { return x(i, j); });
      mean_g[i] = mean([&](int64_t j) { return g(i, j); });
    }
    variance[i] = 0.25 + mean([&](int64_t j) { return std::pow(x(i, j) - center[i], 2); });
    along_unit[i] = mean([&](int64_t j) { return g(i, j) * unit(i, j); });
  }
  const auto normal = [&](int64_t i, int64_t j) {
    return (x(i, j) - center[i]) / std::sqrt(variance[i]);
  };
  EXPECT_TRUE(holds(unit, normal));
  EXPECT_TRUE(holds(y, [&](int64_t i, int64_t j) { return (normal(i, j) + 1) * weight(0, j); }));
  EXPECT_TRUE(holds(grad_x, [&](int64_t i, int64_t j) {
    return (g(i, j) - mean_g[i] - along_unit[i] * unit(i, j)) / std::sqrt(variance[i]);
  }));
  EXPECT_TRUE(holds(grad_weight, [&](int64_t, int64_t j) {
    return sum_of(rows, [&](int64_t i) { return grad(i, j) * unit(i, j); });
  }));
}

TEST_P(EdgeSizes, Norms) {
  for (const auto& [rows, cols] : shapes()) {
    for (const NormKind kind : {NormKind::layer, NormKind::rms, NormKind::none}) {
      check_norm(kind, values(rows, cols), values(1, cols), values(rows, cols), dtype());
    }
  }
}

TEST_P(EdgeSizes, CrossEntropy) {
  for (const auto& [rows, classes] : shapes()) {
    const Fenced logits = values(rows, classes);
    const Fenced overwritten(rows, classes);
    std::copy_n(logits.floats(), rows * classes, overwritten.floats());
    std::vector<int64_t> labels(rows);
    std::vector<double> totals(rows);
    for (int64_t i = 0; i < rows; ++i) {
      labels[i] = i == 0 ? classes - 1 : random_size(classes) - 1;
      totals[i] = sum_of(classes, [&](int64_t j) { return std::exp(logits(i, j)); });
    }
    const Fenced losses(rows, 1);
    const Fenced grad(rows, classes, dtype());
    cross_entropy(overwritten.floats(), labels.data(), rows, classes, losses.floats(),
                  grad.target());
    const auto p = [&](int64_t i, int64_t j) { return std::exp(logits(i, j)) / totals[i]; };
    EXPECT_TRUE(holds(losses, [&](int64_t i, int64_t) { return -std::log(p(i, labels[i])); }));
    EXPECT_TRUE(
        holds(grad, [&](int64_t i, int64_t j) { return p(i, j) - (j == labels[i] ? 1 : 0); }));
  }
}

// Of one sequence and one head, with a scale of 1.
void check_attention(const Fenced& q, const Fenced& k, const Fenced& v, const Fenced& grad,
                     bool causal) {
  const int64_t queries = q.rows();
  const int64_t keys = k.rows();
  const int64_t dim = q.cols();
  const Dtype dtype = q.target().dtype;
  const std::array<int64_t, 2> query_offsets{0, queries};
  const std::array<int64_t, 2> key_offsets{0, keys};
  const Attention args{q.operand(), k.operand(),
                       v.operand(), query_offsets,
                       key_offsets, 1,
                       1,           dtype == Dtype::fp16,
                       {},          causal ? KeyBand{.after = 0} : KeyBand{}};
  const Fenced out(queries, dim);
  const Fenced grad_q(queries, dim);
  const Fenced grad_k(keys, dim);
  const Fenced grad_v(keys, dim);
  attention(args, out.floats());
  attention_backward(args, grad.operand(), {grad_q.floats(), grad_k.floats(), grad_v.floats(), 1});

  std::vector<std::vector<double>> p(queries, std::vector<double>(keys));
  std::vector<std::vector<double>> grad_scores = p;
  for (int64_t i = 0; i < queries; ++i) {
    std::vector<double> grad_p(keys);
    for (int64_t j = 0; j < (causal ? keys - queries + i + 1 : keys); ++j) {
      p[i][j] = std::exp(sum_of(dim, [&](int64_t d) { return q(i, d) * k(j, d); }));
      grad_p[j] = sum_of(dim, [&](int64_t d) { return grad(i, d) * v(j, d); });
    }
    const double total = sum_of(keys, [&](int64_t j) { return p[i][j]; });
    for (double& weight : p[i]) weight /= total;
    const double mean = sum_of(keys, [&](int64_t j) { return p[i][j] * grad_p[j]; });
    for (int64_t j = 0; j < keys; ++j) grad_scores[i][j] = p[i][j] * (grad_p[j] - mean);
  }
  // The weights and their gradients are rounded to the dtype on the way.
  const double tolerance = 1e-4 + 4 * unit_roundoff(dtype);
  const auto expect_product = [&](const Fenced& actual, const auto& a, bool transposed,
                                  const Fenced& b) {
    const auto element = [&](int64_t i, int64_t d) {
      return sum_of(b.rows(),
                    [&](int64_t j) { return (transposed ? a[j][i] : a[i][j]) * b(j, d); });
    };
    EXPECT_TRUE(holds(actual, element, tolerance)) << queries << " queries, " << keys << " keys";
  };
  expect_product(out, p, false, v);
  expect_product(grad_v, p, true, grad);
  expect_product(grad_q, grad_scores, false, k);
  expect_product(grad_k, grad_scores, true, q);
}

// A tile has 96 queries.
TEST_P(EdgeSizes, Attention) {
  constexpr auto kSizes = std::to_array<std::array<int64_t, 3>>({{1, 1, 1},
                                                                 {1, 1, 17},
                                                                 {1, 33, 16},
                                                                 {2, 15, 33},
                                                                 {17, 1, 7},
                                                                 {16, 16, 15},
                                                                 {95, 3, 2},
                                                                 {96, 2, 3},
                                                                 {97, 97, 1},
                                                                 {193, 5, 2}});
  for (const auto& [queries, keys, dim] : kSizes) {
    for (const bool causal : {false, true}) {
      if (causal && queries > keys) continue;
      check_attention(values(queries, dim, dtype()), values(keys, dim, dtype()),
                      values(keys, dim, dtype()), values(queries, dim, dtype()), causal);
    }
  }
}

MEZZO_ON_EVERY_VARIANT(EdgeSizes);

}  // namespace
}  // namespace mezzo::kernels::test
