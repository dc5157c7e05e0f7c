#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "core/compute_scope.h"
#include "gpu/on_gpu.h"

namespace mezzo::test {

// Checks of each kernel, at any size, against the reference in fp64, given the same rounded
// operands. Inputs are made on the CPU.
class KernelChecks : public InEachPrecision {
 public:
  using Shape = std::array<int64_t, 2>;

  static constexpr Format kExact{at::kDouble};
  static constexpr ops::DropoutMask kDropout{.rate = 0.3, .seed = 0xFEDCBA9876543210};

  static const ops::Primitives& exact() { return ops::reference_primitives(); }
  static const ops::Primitives& tested() { return ops::primitives_for(moved(torch::empty({0}))); }

  static at::Tensor room_for_sums(int64_t cols) {
    return tested().room_for_sums(cols, moved(torch::empty({0})));
  }

  static Format format() {
    const Autocast autocast(GetParam());
    return scope_format();
  }

  static Scaled rounded(const at::Tensor& x) { return exact().quantize(x, format(), {}); }
  static Scaled operand(at::IntArrayRef sizes) { return rounded(torch::randn(sizes)); }

  // As the oracle takes it.
  at::Tensor wide(const at::Tensor& x) const {
    if (!x.defined()) return x;
    return x.to(oracle).to(x.is_floating_point() ? at::kDouble : x.scalar_type());
  }
  Scaled wide(const Scaled& x) const { return x.data.defined() ? Scaled{wide(x.widen())} : x; }

  // With no rounding to the format on the way, only fp32's sums are left. Tensor cores cut off the
  // last bit of a sum, at worst once for every eight terms, so their error grows with its length.
  void expect_near(const at::Tensor& actual, const at::Tensor& expected, int64_t roundings) const {
    ASSERT_EQ(actual.defined(), expected.defined());
    if (!actual.defined()) return;
    const double limit =
        std::max(roundings > 0 ? tolerance(GetParam(), roundings) : tolerance(Precision::fp32, 4),
                 static_cast<double>(longest_sum) / 8 * 0x1p-23);
    ASSERT_EQ(actual.sizes(), expected.sizes());
    EXPECT_LE((wide(actual) - expected).norm().item<double>(),
              limit * expected.norm().item<double>())
        << "in " << actual.sizes();
  }

  void expect_near(const Scaled& actual, const Scaled& expected) const {
    ASSERT_EQ(actual.data.defined(), expected.data.defined());
    if (!actual.data.defined()) return;
    EXPECT_EQ(actual.data.scalar_type(), format().dtype);
    expect_near(actual.widen(), expected.widen(), 1);
  }

  void expect_rounding(Shape shape, double size) const {
    const at::Tensor x = torch::randn(shape) * size;
    const at::Tensor sums = room_for_sums(shape[1]);
    const Scaled actual = tested().quantize(moved(x), format(), sums);
    const Scaled expected = rounded(x);
    EXPECT_TRUE(actual.data.cpu().equal(expected.data));
    EXPECT_TRUE(actual.widen().cpu().equal(expected.widen()));
    expect_near(sums, wide(x).sum(0), 0);
  }

  void expect_dropout(Shape shape) const {
    const at::Tensor x = torch::randn(shape);
    expect_near(tested().dropout(moved(x), kDropout), exact().dropout(wide(x), kDropout), 0);
  }

  struct ProductForm {
    bool a_transposed = false;
    bool b_transposed = false;
    bool biased = false;
    bool accumulates = false;
  };

  void expect_product(int64_t m, int64_t n, int64_t k, ProductForm form) const {
    const Scaled a = form.a_transposed ? operand({k, m}).t() : rounded(torch::randn({m, k}) * 1e7);
    const Scaled b = form.b_transposed ? operand({n, k}).t() : rounded(torch::randn({k, n}) * 1e-7);
    const at::Tensor bias = form.biased ? torch::randn({n}) : at::Tensor();
    const at::Tensor start = form.accumulates ? torch::randn({m, n}) : torch::full({m, n}, NAN);
    const at::Tensor expected = wide(start);
    const at::Tensor actual = moved(start);
    tested().matmul(moved(a), moved(b), moved(bias), actual, form.accumulates);
    exact().matmul(wide(a), wide(b), wide(bias), expected, form.accumulates);
    expect_near(actual, expected, 0);
  }

  // A gated one has dropout too.
  void expect_activation(Shape shape, Activation f, double size, bool gated) const {
    const at::Tensor z = torch::randn(shape) * size;
    const at::Tensor linear = gated ? torch::randn(shape) * 1e6 : at::Tensor();
    const ops::Nonlinearity function{f, gated ? kDropout : ops::DropoutMask{}};
    const auto actual = tested().activate(function, {moved(z)}, {moved(linear)}, format(), true);
    const auto expected = exact().activate(function, {wide(z)}, {wide(linear)}, kExact, true);
    expect_near(actual.output, expected.output);
    expect_near(actual.inputs.z, expected.inputs.z);
    expect_near(actual.inputs.linear, expected.inputs.linear);

    const at::Tensor grad = torch::randn(shape) * 1e-12;
    const at::Tensor sums = room_for_sums(shape[1]);
    const at::Tensor exact_sums = wide(torch::empty({shape[1]}));
    const auto grads =
        tested().activate_backward(function, {moved(grad)}, actual.inputs, format(), sums);
    const auto exact_grads = exact().activate_backward(
        function, {wide(grad)}, {wide(rounded(z)), gated ? wide(rounded(linear)) : Scaled{}},
        kExact, exact_sums);
    expect_near(grads.z, exact_grads.z);
    expect_near(grads.linear, exact_grads.linear);
    expect_near(sums, exact_sums, 0);
  }

  // A full one has dropout, a residual and a bias, and keeps its sum.
  void expect_norm(Shape shape, ops::NormKind kind, bool full) const {
    const auto optional = [full](const at::Tensor& x) { return full ? x : at::Tensor(); };
    const std::array given{torch::randn(shape) * 1e9,  optional(torch::randn(shape) * 1e9),
                           torch::randn({shape[1]}),   optional(torch::randn({shape[1]})),
                           torch::randn(shape) * 1e-3, optional(torch::randn(shape) * 1e-12)};
    const ops::DropoutMask mask = full ? kDropout : ops::DropoutMask{};
    const auto run = [&](const ops::Primitives& primitives, Format as, const auto& convert) {
      const auto& [x, residual, weight, bias, grad, skip] = given;
      const ops::Normalized out = primitives.layer_norm(
          {kind, convert(x), mask, convert(residual), convert(weight), convert(bias), 1e-5, full},
          as, true);
      const ops::NormGradients g = primitives.layer_norm_backward(
          {kind, convert(grad), convert(skip), out.saved, convert(weight), mask, full});
      return std::array{out.output, out.sum, g.bias, g.x, g.residual, g.weight};
    };
    const auto actual = run(tested(), format(), [](const at::Tensor& x) { return moved(x); });
    const auto expected = run(exact(), kExact, [this](const at::Tensor& x) { return wide(x); });
    for (size_t i = 0; i < actual.size(); ++i) expect_near(actual[i], expected[i], i < 3 ? 0 : 1);
  }

  void expect_cross_entropy(Shape shape) const {
    const at::Tensor logits = torch::randn(shape) * 3 + 1e3;
    const at::Tensor labels = torch::randint(shape[1], {shape[0]});
    const Scaled errors = moved(rounded(torch::ones(shape)));
    const Scaled exact_errors{wide(torch::empty(shape))};
    const at::Tensor expected = exact().cross_entropy(wide(logits), wide(labels), exact_errors);
    expect_near(tested().cross_entropy(moved(logits), moved(labels), errors), expected, 0);
    expect_near(errors, exact_errors);
  }

  struct AttentionCase {
    ops::AttentionLayout layout;
    ops::AttentionOperands operands;
  };

  static AttentionCase attention_case(const std::vector<int64_t>& queries,
                                      const std::vector<int64_t>& keys, int64_t head_dim,
                                      int64_t heads = 2) {
    const ops::AttentionLayout layout{.queries = Packing::from_lengths(queries),
                                      .keys = Packing::from_lengths(keys),
                                      .heads = heads,
                                      .scale = 1 / std::sqrt(static_cast<double>(head_dim)),
                                      .dropout = kDropout};
    return {layout,
            {operand({layout.queries.tokens(), heads * head_dim}),
             operand({layout.keys.tokens(), heads * head_dim}),
             rounded(torch::randn({layout.keys.tokens(), heads * head_dim}) * 1e9)}};
  }

  // Funnel's.
  static void add_relative_terms(AttentionCase& given, RelativeLayout relative) {
    const ops::AttentionLayout& layout = given.layout;
    const int64_t queries = layout.queries.tokens();
    const int64_t width = given.operands.q.data.size(1);
    given.layout.relative = relative;
    given.operands.relative = {
        operand({queries, width}), operand({relative.origin + layout.keys.max_length(), width}),
        operand({queries, 2 * layout.heads}), torch::randint(-1, 2, {queries}, at::kInt),
        torch::randint(-1, 2, {layout.keys.tokens()}, at::kInt)};
  }

  template <class Convert>
  static ops::AttentionOperands converted(const ops::AttentionOperands& x, const Convert& to) {
    const ops::RelativeOperands& r = x.relative;
    return {
        to(x.q),
        to(x.k),
        to(x.v),
        to(x.bias),
        to(x.keep),
        {to(r.queries), to(r.positions), to(r.type_scores), to(r.query_types), to(r.key_types)}};
  }

  static ops::Attended attend(const AttentionCase& given) {
    return tested().attention(converted(given.operands, [](const auto& x) { return moved(x); }),
                              given.layout, format(), /*save=*/true);
  }

  void expect_attention(const AttentionCase& given, at::Tensor grad = {}) const {
    const auto& [layout, x] = given;
    const ops::Attended forward = attend(given);
    const ops::Attended exact_forward = exact().attention(
        converted(x, [this](const auto& y) { return this->wide(y); }), layout, kExact, true);
    expect_near(forward.output, exact_forward.output, 2);

    grad = rounded(grad.defined() ? grad : torch::randn(x.q.data.sizes()) * 1e-20).widen();
    const bool biased = x.bias.data.defined();
    const auto actual =
        tested().attention_backward(moved(grad), forward.saved, layout, format(), biased);
    const auto expected =
        exact().attention_backward(wide(grad), exact_forward.saved, layout, kExact, biased);
    using Grads = ops::AttentionGradients;
    for (const auto part : {&Grads::q, &Grads::k, &Grads::v, &Grads::bias, &Grads::relative_queries,
                            &Grads::positions, &Grads::type_scores}) {
      expect_near(actual.*part, expected.*part, 3);
    }
  }

  at::Device oracle = at::kCPU;
  int64_t longest_sum = 0;  // In terms. Short ones need not say.
};

}  // namespace mezzo::test
