// Each kernel around the edges of its tiles, against the reference in fp64 on the CPU.

#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "gpu/kernel_checks.h"
#include "mezzo/amp/mixed_precision.h"
#include "ops/backend.h"
#include "ops/pointers.h"

namespace mezzo::test {
namespace {

using ops::NormKind;
using testing::Contains;

// Around the edges of a lane, a warp and a tile.
constexpr std::array<std::array<int64_t, 2>, 5> kShapes{
    {{1, 1}, {17, 31}, {64, 64}, {33, 264}, {2, 300}}};

// Attention with dropout then stays on Mezzo's kernel.
class Kernels : public KernelChecks {
  ops::SameDropout same_dropout_;
};

TEST_P(Kernels, RoundingHasTheReferencesBits) {
  for (const auto& shape : kShapes) {
    for (const double size : {0.0, 1e-30, 1.0, 1e30}) expect_rounding(shape, size);
  }
  EXPECT_THAT(trace.kernels(), Contains("narrow/cuda"));
}

TEST_F(OnGpu, WeightsAreRoundedTogetherAndKeepTheirMaxima) {
  std::vector<at::Tensor> weights;
  weights.reserve(kShapes.size());
  for (const auto& shape : kShapes) weights.push_back(moved(torch::randn(shape) * shape[0] * 1e9));
  const Format format{at::kHalf, true};
  const std::vector<Scaled> copies = backend().round_weights(weights, format);
  for (size_t i = 0; i < weights.size(); ++i) {
    const at::Tensor x = weights[i].cpu();
    const Scaled expected = ops::reference_primitives().quantize(x, format, {});
    EXPECT_TRUE(copies[i].data.cpu().equal(expected.data));
    EXPECT_TRUE(copies[i].scale.cpu().equal(expected.scale));
    const at::Tensor sizes = x.abs();
    EXPECT_TRUE(
        copies[i].bounds.cpu().equal(at::cat({sizes.max().view(1), sizes.amax(0), sizes.amax(1)})));
  }
}

// Under a bound of 2^40, fp16's 2^-16 stands for 2^10.
TEST_F(OnGpu, OnlyRowsThatAHugeOneWipesOutAreMarked) {
  const at::Tensor rows =
      torch::tensor({{0x1p40, 0.0}, {0.0, -0x1p10}, {0.0, 0x1p9}, {0.0, 0.0}, {1e-9, 1e-7}});
  const at::Tensor x = rows.repeat({60, 1});
  const at::Tensor lost = torch::tensor({false, false, true, false, false}).repeat({60});
  const auto marked = [](const ops::Primitives& primitives, const at::Tensor& values) {
    return primitives.quantize_rows(values, {at::kHalf, true}).data.cpu().isnan().any(1);
  };
  EXPECT_TRUE(marked(backend(), moved(x)).equal(lost));
  EXPECT_TRUE(marked(ops::cpu_primitives(), x).equal(lost));
  EXPECT_TRUE(marked(ops::reference_primitives(), x).equal(lost));
}

TEST_P(Kernels, RoundingKeepsWhatIsNotFinite) {
  for (const float bad : {INFINITY, NAN}) {
    const at::Tensor x = torch::tensor({1.0F, bad, -2.0F});
    EXPECT_TRUE(backend().quantize(moved(x), format(), {}).widen().cpu().allclose(x, 0, 0, true));
  }
}

TEST_P(Kernels, DropoutDrawsTheReferencesMask) {
  for (const auto& shape : kShapes) expect_dropout(shape);
}

TEST_P(Kernels, ProductsInEveryLayout) {
  for (const auto& [m, n, k] :
       {std::array<int64_t, 3>{5, 7, 9}, {4, 6, 8}, {1, 6, 4}, {6, 1, 1}, {2, 3, 0}}) {
    for (int choice = 0; choice < 16; ++choice) {
      const auto has = [choice](int bit) { return (choice >> bit & 1) != 0; };
      expect_product(m, n, k, {has(0), has(1), has(2), has(3)});
    }
  }
  EXPECT_THAT(trace.kernels(), Contains(std::format("matmul/cublas/{}", to_string(GetParam()))));
  EXPECT_THAT(trace.kernels(), Contains("bias/cublas"));
}

TEST_P(Kernels, BatchedProductsInEveryLayout) {
  for (int choice = 0; choice < 4; ++choice) {
    const Scaled a = (choice & 1) != 0 ? operand({3, 9, 5}).t() : operand({3, 5, 9});
    const Scaled b = (choice & 2) != 0 ? operand({3, 7, 9}).t() : operand({3, 9, 7});
    const at::Tensor actual = moved(torch::full({3, 5, 7}, NAN));
    tested().matmul(moved(a), moved(b), {}, actual, /*accumulate=*/false);
    expect_near(actual, wide(a).data.bmm(wide(b).data), 0);
  }
}

TEST_P(Kernels, Activations) {
  for (const Activation f :
       {Activation::gelu, Activation::gelu_tanh, Activation::relu, Activation::silu}) {
    expect_activation({65, 70}, f, 1, /*gated=*/true);
    expect_activation({65, 70}, f, 1e15, /*gated=*/false);
  }
  EXPECT_THAT(trace.kernels(), Contains("activate_backward/cuda"));
}

TEST_P(Kernels, Norms) {
  for (const NormKind kind : {NormKind::layer, NormKind::rms, NormKind::none}) {
    expect_norm({3, 5}, kind, /*full=*/false);
    expect_norm({35, 100}, kind, /*full=*/true);
    expect_norm({3, 1304}, kind, /*full=*/true);  // Wider than its registers.
  }
  EXPECT_THAT(trace.kernels(), Contains("layer_norm_backward/cuda"));
}

// The third row has no variance, and so nothing but the bias.
TEST_F(OnGpu, ANormWritesItsOutputAsAnOperandAndMarksLostRows) {
  const Autocast autocast(Precision::fp16);
  const at::Tensor x = torch::randn({3, 300});
  x[2].fill_(1);
  for (const double size : {1.0, 0x1p40}) {
    const ops::NormInputs inputs{.kind = NormKind::layer,
                                 .x = moved(x),
                                 .weight = moved(torch::randn({300}) * size),
                                 .bias = moved(torch::randn({300})),
                                 .eps = 1e-5};
    const ops::Normalized y = backend().layer_norm(inputs, scope_format(), false);
    const at::Tensor operand = y.operand.widen().cpu();
    EXPECT_LT(relative_error(operand.slice(0, 0, 2), y.output.slice(0, 0, 2)),
              tolerance(Precision::fp16, 1));
    EXPECT_EQ(operand[2].isnan().any().item<bool>(), size > 1);
    EXPECT_TRUE(y.operand.bounds.cpu().slice(0, 1).ge(y.output.cpu().abs()).all().item<bool>());
  }
}

TEST_P(Kernels, ANormDoesNotHideAnOverflowedVariance) {
  const ops::NormInputs inputs{.kind = NormKind::layer,
                               .x = moved(torch::tensor({{1e30F, -1e30F}})),
                               .weight = moved(torch::ones({2}))};
  EXPECT_TRUE(backend().layer_norm(inputs, format(), false).output.isnan().all().item<bool>());
}

TEST_P(Kernels, CrossEntropy) {
  for (const int64_t classes : {2, 257, 1000, 2051}) expect_cross_entropy({5, classes});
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
    given.layout.band.after = 0;
    given.operands.bias = operand({2, 381});
    expect_attention(given);
  }
}

TEST_P(Kernels, AttentionInAWindow) {
  for (const kernels::KeyBand band : {kernels::KeyBand{3, 3}, {70, 0}}) {
    AttentionCase given = attention_case({140, 5}, {140, 80}, 8, 1);
    given.layout.band = band;
    expect_attention(given);
  }
  EXPECT_THAT(trace.kernels(), Contains("attention_backward/cuda"));
}

TEST_P(Kernels, Rotation) {
  for (const auto& [head_dim, direction] : {std::pair(22, 1.0F), {22, -1.0F}, {96, -1.0F}}) {
    const at::Tensor x = torch::randn({35, 3 * int64_t{head_dim}});
    const at::Tensor turns = torch::randn({35, head_dim});
    expect_near(tested().rotate(moved(x), moved(turns), direction),
                exact().rotate(wide(x), wide(turns), direction), 0);
  }
  EXPECT_THAT(trace.kernels(), Contains("rotate/cuda"));
}

TEST_P(Kernels, AttentionWithRelativeTerms) {
  for (const RelativeLayout relative : {RelativeLayout{130, 2, 1}, {70, 1, 0}}) {
    const int64_t head_dim = relative.step == 1 ? 72 : 12;
    AttentionCase given = attention_case({66, 1, 7}, {70, 2, 14}, head_dim);
    add_relative_terms(given, relative);
    expect_attention(given);
  }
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
  const at::Tensor found = backend().magnitudes(device(), spans).cpu();
  for (int64_t i = 0; i < 3; ++i) {
    const at::Tensor x = tensors[i].cpu().to(at::kDouble);
    EXPECT_TRUE(found[i].allclose(at::stack({x.abs().max(), x.square().sum()}), 1e-12));
  }
  EXPECT_FALSE(found.slice(0, 3).select(1, 1).isfinite().any().item<bool>());
}

// Its squares are beyond fp32.
TEST_F(OnGpu, AdafactorTakesTheCpusStepsOnAnyShape) {
  const auto train = [](at::Device where) {
    torch::manual_seed(0);
    torch::nn::Module module;
    for (const std::vector<int64_t>& shape :
         {std::vector<int64_t>{}, {300}, {70, 264}, {2, 65, 3}}) {
      module.register_parameter(std::format("w{}", shape.size()), torch::zeros(shape).to(where));
    }
    MixedPrecision amp(module, {.precision = Precision::fp32,
                                .optimizer = Adafactor{.lr = 0.1, .weight_decay = 0.5},
                                .max_grad_norm = 0});
    for (const double size : {1e25, 1e27}) {
      amp.backward([&] {
        at::Tensor loss = torch::zeros({}).to(where);
        for (const at::Tensor& x : module.parameters()) {
          loss = loss + (x * (torch::randn(x.sizes()) * size).to(where)).sum();
        }
        return loss;
      });
      EXPECT_TRUE(amp.step().applied);
    }
    return module.parameters();
  };
  const std::vector<at::Tensor> expected = train(at::kCPU);
  const std::vector<at::Tensor> actual = train(device());
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_LT(relative_error(actual[i], expected[i]), tolerance(Precision::fp32, 4));
  }
  EXPECT_THAT(trace.kernels(), Contains("adafactor/cuda"));
}

}  // namespace
}  // namespace mezzo::test
