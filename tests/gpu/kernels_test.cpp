// Each kernel against the reference in fp64 on the CPU, given the same rounded operands.

#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "core/compute_scope.h"
#include "gpu/on_gpu.h"
#include "ops/pointers.h"

namespace mezzo::test {
namespace {

using ops::NormKind;
using testing::Contains;

constexpr Format kExact{at::kDouble};
constexpr ops::DropoutMask kDropout{.rate = 0.3, .seed = 0xFEDCBA9876543210};

// Around the edges of a lane, a warp and a tile.
constexpr std::array<std::array<int64_t, 2>, 5> kShapes{
    {{1, 1}, {17, 31}, {64, 64}, {65, 130}, {2, 300}}};

class Kernels : public InEachPrecision {
 public:
  static const ops::Primitives& exact() { return ops::reference_primitives(); }

  static Format format() {
    const Autocast autocast(GetParam());
    return scope_format();
  }

  static Scaled rounded(const at::Tensor& x) { return exact().quantize(x, format(), {}); }
  static Scaled operand(at::IntArrayRef sizes) { return rounded(torch::randn(sizes)); }
  static at::Tensor wide(const at::Tensor& x) { return x.defined() ? x.to(at::kDouble) : x; }
  static Scaled wide(const Scaled& x) { return x.data.defined() ? Scaled{wide(x.widen())} : x; }

  // With no rounding to the format on the way, only fp32's sums are left.
  static void expect_near(const at::Tensor& actual, const at::Tensor& expected, int64_t roundings) {
    ASSERT_EQ(actual.defined(), expected.defined());
    if (!actual.defined()) return;
    const double limit =
        roundings > 0 ? tolerance(GetParam(), roundings) : tolerance(Precision::fp32, 4);
    ASSERT_EQ(actual.sizes(), expected.sizes());
    EXPECT_LE((wide(actual.cpu()) - expected).norm().item<double>(),
              limit * expected.norm().item<double>())
        << "in " << actual.sizes();
  }

  static void expect_near(const Scaled& actual, const Scaled& expected) {
    ASSERT_EQ(actual.data.defined(), expected.data.defined());
    if (!actual.data.defined()) return;
    EXPECT_EQ(actual.data.scalar_type(), format().dtype);
    expect_near(actual.widen(), expected.widen(), 1);
  }

  struct AttentionCase {
    ops::AttentionLayout layout;
    ops::AttentionOperands operands;
  };

  static AttentionCase attention_case(const std::vector<int64_t>& queries,
                                      const std::vector<int64_t>& keys, int64_t head_dim) {
    const ops::AttentionLayout layout{.queries = Packing::from_lengths(queries),
                                      .keys = Packing::from_lengths(keys),
                                      .heads = 2,
                                      .scale = 1 / std::sqrt(static_cast<double>(head_dim)),
                                      .dropout = kDropout};
    return {layout,
            {operand({layout.queries.tokens(), 2 * head_dim}),
             operand({layout.keys.tokens(), 2 * head_dim}),
             rounded(torch::randn({layout.keys.tokens(), 2 * head_dim}) * 1e9)}};
  }

  static void expect_attention(const AttentionCase& given) {
    const auto& [layout, x] = given;
    const auto convert = [&](const auto& floats, const auto& others) -> ops::AttentionOperands {
      const ops::RelativeOperands& r = x.relative;
      return {floats(x.q),
              floats(x.k),
              floats(x.v),
              floats(x.bias),
              others(x.keep),
              {floats(r.queries), floats(r.positions), floats(r.type_scores), others(r.query_types),
               others(r.key_types)}};
    };
    const auto move = [](const auto& y) { return moved(y); };
    const ops::AttentionOperands on_gpu = convert(move, move);
    const ops::AttentionOperands in_fp64 =
        convert([](const Scaled& y) { return wide(y); }, std::identity());
    expect_near(backend().attention(on_gpu, layout, format()),
                exact().attention(in_fp64, layout, kExact), 2);

    const Scaled grad = rounded(torch::randn(x.q.data.sizes()) * 1e-20);
    const bool biased = x.bias.data.defined();
    const auto actual = backend().attention_backward(moved(grad), on_gpu, layout, format(), biased);
    const auto expected = exact().attention_backward(wide(grad), in_fp64, layout, kExact, biased);
    using Grads = ops::AttentionGradients;
    for (const auto part : {&Grads::q, &Grads::k, &Grads::v, &Grads::bias, &Grads::relative_queries,
                            &Grads::positions, &Grads::type_scores}) {
      expect_near(actual.*part, expected.*part, 3);
    }
  }

  kernels::Trace trace;
};

TEST_P(Kernels, RoundingHasTheReferencesBits) {
  for (const auto& shape : kShapes) {
    for (const double size : {0.0, 1e-30, 1.0, 1e30}) {
      const at::Tensor x = torch::randn(shape) * size;
      const at::Tensor sums = moved(torch::empty({shape[1]}));
      const Scaled actual = backend().quantize(moved(x), format(), sums);
      EXPECT_TRUE(actual.data.cpu().equal(rounded(x).data));
      EXPECT_TRUE(actual.widen().cpu().equal(rounded(x).widen()));
      expect_near(sums, wide(x).sum(0), 0);
    }
  }
  EXPECT_THAT(trace.kernels(), Contains("narrow/cuda"));
}

TEST_F(OnGpu, TheLargestValueIsFoundAmongMoreTilesThanBlocks) {
  const at::Tensor x = torch::ones({1, 64 * 1030});
  x[0][-1] = 0x1p20;
  EXPECT_TRUE(backend().quantize(moved(x), {at::kHalf, true}, {}).widen().cpu().equal(x));
}

TEST_P(Kernels, RoundingKeepsWhatIsNotFinite) {
  for (const float bad : {INFINITY, NAN}) {
    const at::Tensor x = torch::tensor({1.0F, bad, -2.0F});
    EXPECT_TRUE(backend().quantize(moved(x), format(), {}).widen().cpu().allclose(x, 0, 0, true));
  }
}

TEST_P(Kernels, DropoutDrawsTheReferencesMask) {
  for (const auto& shape : kShapes) {
    const at::Tensor x = torch::randn(shape);
    expect_near(backend().dropout(moved(x), kDropout), exact().dropout(wide(x), kDropout), 0);
  }
}

TEST_P(Kernels, ProductsInEveryLayout) {
  for (const auto& [m, n, k] : {std::array<int64_t, 3>{5, 7, 9}, {1, 6, 4}, {6, 1, 1}, {2, 3, 0}}) {
    for (int choice = 0; choice < 16; ++choice) {
      const auto has = [choice](int bit) { return (choice >> bit & 1) != 0; };
      const Scaled a = has(0) ? operand({k, m}).t() : rounded(torch::randn({m, k}) * 1e7);
      const Scaled b = has(1) ? operand({n, k}).t() : rounded(torch::randn({k, n}) * 1e-7);
      const at::Tensor bias = has(2) ? torch::randn({n}) : at::Tensor();
      const at::Tensor start = has(3) ? torch::randn({m, n}) : torch::full({m, n}, NAN);
      const at::Tensor actual = moved(start);
      const at::Tensor expected = wide(start);
      backend().matmul(moved(a), moved(b), moved(bias), actual, has(3));
      exact().matmul(wide(a), wide(b), wide(bias), expected, has(3));
      expect_near(actual, expected, 0);
    }
  }
  EXPECT_THAT(trace.kernels(), Contains(std::format("matmul/cublas/{}", to_string(GetParam()))));
}

TEST_P(Kernels, Activations) {
  for (const Activation f :
       {Activation::gelu, Activation::gelu_tanh, Activation::relu, Activation::silu}) {
    for (const double size : {1.0, 1e15}) {
      const bool gated = size == 1;
      const at::Tensor z = torch::randn({65, 70}) * size;
      const at::Tensor linear = gated ? torch::randn({65, 70}) * 1e6 : at::Tensor();
      const ops::Nonlinearity function{f, gated ? kDropout : ops::DropoutMask{}};
      const auto actual = backend().activate(function, moved(z), moved(linear), format(), true);
      const auto expected = exact().activate(function, wide(z), wide(linear), kExact, true);
      expect_near(actual.output, expected.output);
      expect_near(actual.inputs.z, expected.inputs.z);
      expect_near(actual.inputs.linear, expected.inputs.linear);

      const at::Tensor grad = torch::randn({65, 70}) * 1e-12;
      const at::Tensor sums = moved(torch::empty({70}));
      const at::Tensor exact_sums = wide(torch::empty({70}));
      const auto grads =
          backend().activate_backward(function, moved(grad), actual.inputs, format(), sums);
      const auto exact_grads = exact().activate_backward(
          function, wide(grad), {wide(rounded(z)), gated ? wide(rounded(linear)) : Scaled{}},
          kExact, exact_sums);
      expect_near(grads.z, exact_grads.z);
      expect_near(grads.linear, exact_grads.linear);
      expect_near(sums, exact_sums, 0);
    }
  }
  EXPECT_THAT(trace.kernels(), Contains("activate_backward/cuda"));
}

TEST_P(Kernels, Norms) {
  for (const NormKind kind : {NormKind::layer, NormKind::rms, NormKind::none}) {
    for (const bool full : {false, true}) {
      const std::array<int64_t, 2> shape{full ? 67 : 3, full ? 100 : 5};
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
      const auto actual = run(backend(), format(), [](const at::Tensor& x) { return moved(x); });
      const auto expected = run(exact(), kExact, [](const at::Tensor& x) { return wide(x); });
      for (size_t i = 0; i < actual.size(); ++i) expect_near(actual[i], expected[i], i < 3 ? 0 : 1);
    }
  }
  EXPECT_THAT(trace.kernels(), Contains("layer_norm_backward/cuda"));
}

TEST_P(Kernels, ANormDoesNotHideAnOverflowedVariance) {
  const ops::NormInputs inputs{.kind = NormKind::layer,
                               .x = moved(torch::tensor({{1e30F, -1e30F}})),
                               .weight = moved(torch::ones({2}))};
  EXPECT_TRUE(backend().layer_norm(inputs, format(), false).output.isnan().all().item<bool>());
}

TEST_P(Kernels, CrossEntropy) {
  for (const int64_t classes : {2, 257, 1000}) {
    const at::Tensor logits = torch::randn({5, classes}) * 3 + 1e3;
    const at::Tensor labels = torch::randint(classes, {5});
    const Scaled errors = moved(rounded(torch::ones({5, classes})));
    const Scaled expected{wide(torch::empty({5, classes}))};
    expect_near(backend().cross_entropy(moved(logits), moved(labels), errors),
                exact().cross_entropy(wide(logits), labels, expected), 0);
    expect_near(errors, expected);
  }
  EXPECT_THAT(trace.kernels(), Contains("cross_entropy/cuda"));
}

TEST_P(Kernels, AttentionWithHeadsOfAnyWidth) {
  for (const int64_t head_dim : {7, 68}) {
    expect_attention(attention_case({65, 1, 14}, {35, 130, 1}, head_dim));
  }
  EXPECT_THAT(trace.kernels(), Contains("attention_backward/cuda"));
}

// Some rows are masked whole.
TEST_P(Kernels, AttentionWithEveryShapeOfBiasAndMask) {
  for (const std::vector<int64_t>& shape :
       {std::vector<int64_t>{2, 2, 66, 70}, {1, 2, 66, 70}, {2, 1, 1, 70}, {1, 1, 68, 75}}) {
    AttentionCase given = attention_case({66, 9}, {70, 1}, 16);
    given.operands.bias = operand(shape);
    given.operands.keep = torch::rand(shape).lt(0.7);
    expect_attention(given);
  }
}

TEST_P(Kernels, CausalAttentionWithABiasByDistance) {
  for (const int64_t lead : {0, 60}) {
    AttentionCase given = attention_case({130, 1}, {130 + lead, 1 + lead}, 64);
    given.layout.causal = true;
    given.operands.bias = operand({2, 381});
    expect_attention(given);
  }
}

TEST_P(Kernels, AttentionWithRelativeTerms) {
  for (const ops::RelativeLayout relative : {ops::RelativeLayout{130, 2, 1}, {70, 1, 0}}) {
    const int64_t head_dim = relative.step == 1 ? 72 : 12;
    AttentionCase given = attention_case({66, 1, 7}, {70, 2, 14}, head_dim);
    given.layout.relative = relative;
    given.operands.relative = {operand({74, 2 * head_dim}),
                               operand({relative.origin + 70, 2 * head_dim}), operand({74, 4}),
                               torch::randint(-1, 2, {74}, at::kInt),
                               torch::randint(-1, 2, {86}, at::kInt)};
    expect_attention(given);
  }
}

// FlashAttention has masks of its own. Attention is linear in v, so if both passes draw the same
// one, grad . out equals grad_v . v.
TEST_P(Kernels, PlainAttentionRepeatsItsDropoutAndLeavesTheGeneratorAlone) {
  AttentionCase given = attention_case({70, 5}, {70, 5}, 32);
  const ops::AttentionOperands x{moved(given.operands.q), moved(given.operands.k),
                                 moved(given.operands.v)};
  const at::Generator generator = at::globalContext().defaultGenerator(device());
  const at::Tensor state = generator.get_state();
  const at::Tensor out = backend().attention(x, given.layout, format());
  const Scaled grad = moved(rounded(out.cpu()));
  const at::Tensor grad_v = backend().attention_backward(grad, x, given.layout, format(), false).v;
  expect_near((grad_v * x.v.widen()).sum(), wide((grad.widen() * out).sum().cpu()), 2);
  EXPECT_TRUE(generator.get_state().equal(state));
  EXPECT_EQ(trace.kernels().contains("attention_backward/flash"), GetParam() == Precision::bf16);

  given.layout.dropout = {};
  EXPECT_GT(relative_error(backend().attention(x, given.layout, format()), out), 0.1);
  expect_attention(given);
}

MEZZO_IN_EACH_PRECISION(Kernels);

TEST_F(OnGpu, MagnitudesOfManyTensorsTellWhichIsNotFinite) {
  std::vector<at::Tensor> tensors;
  std::vector<std::span<float>> spans;
  for (const int64_t size : {1, 16384, 40000, 300, 300}) {
    tensors.push_back(moved(torch::randn({size}) * 1e30));
    spans.emplace_back(ops::write(tensors.back()), size);
  }
  tensors[3][299].fill_(NAN);
  tensors[4][0].fill_(-INFINITY);
  ASSERT_TRUE(backend().can_optimize(device()));
  const at::Tensor found = backend().magnitudes(device(), spans).cpu();
  for (int64_t i = 0; i < 3; ++i) {
    const at::Tensor x = tensors[i].cpu().to(at::kDouble);
    EXPECT_TRUE(found[i].allclose(at::stack({x.abs().max(), x.square().sum()}), 1e-12));
  }
  EXPECT_FALSE(found.slice(0, 3).select(1, 1).isfinite().any().item<bool>());
}

}  // namespace
}  // namespace mezzo::test
