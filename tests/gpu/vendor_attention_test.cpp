// Attention on LibTorch's kernels, against the reference in fp64 on the CPU.

#include <cmath>
#include <format>
#include <vector>

#include "core/thread_state.h"
#include "gpu/kernel_checks.h"

namespace mezzo::test {
namespace {

using testing::Contains;

class VendorAttention : public KernelChecks {
 public:
  // They draw dropout masks of their own.
  static AttentionCase plain_case(const std::vector<int64_t>& queries,
                                  const std::vector<int64_t>& keys, int64_t head_dim = 16) {
    AttentionCase given = attention_case(queries, keys, head_dim);
    given.layout.dropout = {};
    return given;
  }

  static void rescale(Scaled& x, double factor) { x = rounded(x.widen() * factor); }

  static at::Tensor output_of(const AttentionCase& given) { return attend(given).output.cpu(); }

  void expect_kernel(bool has_terms) const {
    const bool is_flash = !has_terms && backend().gpus().front().architecture >= 80;
    EXPECT_THAT(trace.kernels(),
                Contains(is_flash ? "attention_backward/flash" : "attention_backward/efficient"));
    EXPECT_EQ(trace.kernels().contains("attention/cuda"),
              GetParam() == Precision::fp16 && !normalized);
  }

  // Unless a test clears it, Mezzo's kernel does not stand by.
  bool& normalized = thread_state.attends_to_normalized_rows;

 private:
  Override<bool> alone_{normalized, true};
};

TEST_P(VendorAttention, OnPackedSequences) {
  expect_attention(plain_case({65, 20, 14}, {35, 70, 9}, 24));
  expect_attention(plain_case({9, 9}, {9, 9}));
  expect_kernel(/*has_terms=*/false);
}

TEST_P(VendorAttention, InABandOfKeys) {
  if (backend().gpus().front().architecture < 80) GTEST_SKIP() << "only FlashAttention has bands";
  constexpr int64_t kAll = kernels::KeyBand::kUnbounded;
  for (const kernels::KeyBand band :
       {kernels::KeyBand{3, 3}, {7, 0}, {kAll, 0}, {99, 99}, {99, 0}}) {
    AttentionCase given = plain_case({40, 5}, {40, 30});
    given.layout.band = band;
    expect_attention(given);
  }
  expect_kernel(/*has_terms=*/false);
}

// Some rows are masked whole.
TEST_P(VendorAttention, WithEveryShapeOfBiasAndMask) {
  for (const std::vector<int64_t>& shape :
       {std::vector<int64_t>{2, 2, 36, 21}, {1, 2, 36, 21}, {2, 1, 1, 21}, {1, 1, 38, 25}}) {
    for (const int64_t shorter : {3, 21}) {
      AttentionCase given = plain_case({36, 19}, {21, shorter});
      given.operands.bias = operand(shape);
      given.operands.keep = torch::rand(shape).lt(0.5);
      expect_attention(given);
    }
  }
  expect_kernel(/*has_terms=*/true);
}

TEST_P(VendorAttention, CausalWithABiasByDistance) {
  AttentionCase given = plain_case({37, 20}, {37, 20});
  given.layout.band.after = 0;
  given.operands.bias = operand({2, 81});
  expect_attention(given);
  expect_kernel(/*has_terms=*/true);
}

TEST_P(VendorAttention, QueriesAndKeysMayHaveAnySizeIfTheScoresFit) {
  for (const auto& [q, k] : {std::pair(0x1p60, 0x1p-60), {0x1p-50, 0x1p50}, {0x1p-30, 0x1p-30}}) {
    AttentionCase given = plain_case({30, 9}, {30, 9});
    rescale(given.operands.q, q);
    rescale(given.operands.k, k);
    expect_attention(given);
  }
}

// All queries attend to two keys with opposite values, and have one gradient, so each sum of the
// backward pass is as large as it can be.
TEST_P(VendorAttention, NoSumOfTheBackwardPassOverflows) {
  for (const double q : {0x1p-12, 1.999, 0x1p13}) {
    AttentionCase given = plain_case({300}, {2}, 64);
    const at::Tensor signs = torch::tensor({{1.0F}, {-1.0F}}).expand({2, 128});
    const at::Tensor across = torch::tensor({1.0F, -1.0F}).repeat({64});
    given.layout.scale = 1;
    given.operands = {rounded(torch::full({300, 128}, q)), rounded(signs * across * q),
                      rounded(signs * 1.999)};
    expect_attention(given, torch::full({300, 128}, 1.999));
  }
}

// The worst case leaves the least room to long sequences with even attention. Here, as under a
// classifier, one token has most of the gradient, and some channels stand out.
TEST_P(VendorAttention, LongSequencesKeepTheirAccuracy) {
  AttentionCase given = plain_case({1024}, {1024}, 64);
  const at::Tensor grad = torch::randn({1024, 128}) / 100;
  grad[0].mul_(100);
  grad.select(1, 7).mul_(8);
  const at::Tensor v = given.operands.v.widen();
  v.select(1, 11).mul_(8);
  given.operands.v = rounded(v);
  rescale(given.operands.q, 0.25);
  expect_attention(given, grad);
}

// Attention is linear in v, so if both passes draw the same mask, grad . out equals grad_v . v.
TEST_P(VendorAttention, RepeatsItsDropoutAndLeavesTheGeneratorAlone) {
  for (const bool masked : {false, true}) {
    AttentionCase given = attention_case({70, 35}, {70, 35}, 32);
    if (masked) given.operands.keep = torch::ones({1, 1, 1, 70}, at::kBool);
    const at::Generator generator = at::globalContext().defaultGenerator(device());
    const at::Tensor state = generator.get_state();
    const ops::Attended forward = attend(given);
    const at::Tensor out = forward.output.cpu();
    const at::Tensor grad_v =
        tested().attention_backward(forward.output, forward.saved, given.layout, format(), false).v;
    expect_near((grad_v.cpu() * given.operands.v.widen()).sum(), wide(out).square().sum(), 2);
    EXPECT_TRUE(generator.get_state().equal(state));
    expect_kernel(masked);

    given.layout.dropout = {};
    EXPECT_GT(relative_error(output_of(given), out), 0.1);
  }
}

// As in MobileBERT, some tokens are huge. Each sequence must be as accurate as if it were alone.
TEST_P(VendorAttention, MezzosKernelTakesOverWhereTheOperandsDoNotFit) {
  normalized = false;
  for (const auto& [scores, values] : {std::pair(1.0, 1.0), {0x1p20, 1.0}, {1.0, 0x1p24}}) {
    for (const bool biased : {false, true}) {
      AttentionCase given = plain_case({20, 3}, {20, 1 + int64_t{biased} * 5});
      AttentionCase alone = plain_case({20}, {20});
      for (const auto& [part, size] : {std::pair(&ops::AttentionOperands::q, scores),
                                       {&ops::AttentionOperands::k, scores},
                                       {&ops::AttentionOperands::v, values}}) {
        const at::Tensor x = (given.operands.*part).widen();
        x.slice(0, 20).mul_(size);
        given.operands.*part = rounded(x);
        alone.operands.*part = (given.operands.*part).rows(0, 20);
      }
      if (biased) given.operands.bias = alone.operands.bias = operand({2, 39});
      const at::Tensor grad = rounded(torch::randn({23, 32})).widen();
      grad.slice(0, 20).zero_();

      const ops::Attended forward = attend(given);
      const ops::Attended expected = exact().attention(
          converted(alone.operands, [this](const auto& x) { return this->wide(x); }), alone.layout,
          kExact, true);
      expect_near(forward.output.slice(0, 0, 20), expected.output, 2);
      expect_near(forward.operand.widen().slice(0, 0, 20), expected.output, 2);
      const auto grads =
          tested().attention_backward(moved(grad), forward.saved, given.layout, format(), biased);
      const auto exact_grads = exact().attention_backward(
          wide(grad.slice(0, 0, 20)), expected.saved, alone.layout, kExact, biased);
      using Grads = ops::AttentionGradients;
      for (const auto part : {&Grads::q, &Grads::k, &Grads::v}) {
        expect_near((grads.*part).slice(0, 0, 20), exact_grads.*part, 3);
      }
      expect_near(grads.bias, exact_grads.bias, 3);
    }
  }
  expect_kernel(/*has_terms=*/true);
}

TEST_P(VendorAttention, AloneItGivesNanForWhatItsScalesCannotHold) {
  if (GetParam() != Precision::fp16) GTEST_SKIP() << "bf16 has no scales";
  AttentionCase given = plain_case({4}, {4});
  given.operands.q = given.operands.k = rounded(torch::full({4, 32}, 0x1p14));
  EXPECT_TRUE(output_of(given).isfinite().all().item<bool>());
  rescale(given.operands.k, -2);
  EXPECT_TRUE(output_of(given).isnan().all().item<bool>());

  // The second sequence's values would be rounded to nothing beside the first's.
  given = plain_case({2, 2}, {2, 2});
  const at::Tensor v = torch::ones({4, 32});
  for (const double huge : {0x1p21, 0x1p22}) {
    v[0].fill_(huge);
    given.operands.v = rounded(v);
    const at::Tensor second = output_of(given).slice(0, 2);
    EXPECT_EQ(second.isnan().any().item<bool>(), huge == 0x1p22);
    EXPECT_EQ(second.allclose(torch::ones_like(second), 0.01), huge == 0x1p21);
  }
}

// The limit on the largest query is 2^27 / (scale * queries * keys).
TEST_P(VendorAttention, LongerSequencesHaveLessRoom) {
  if (GetParam() != Precision::fp16) GTEST_SKIP() << "bf16 has no scales";
  const auto is_finite = [](double scale, double largest) {
    AttentionCase given = plain_case({64}, {64});
    given.layout.scale = scale;
    given.operands.q = given.operands.k = rounded(torch::full({64, 32}, largest));
    return output_of(given).isfinite().all().item<bool>();
  };
  EXPECT_TRUE(is_finite(0x1p7, 0x1p8));
  EXPECT_FALSE(is_finite(0x1p7, 0x1p9));
  EXPECT_FALSE(trace.kernels().contains("attention/cuda"));
  // Usual operands might not fit here, so Mezzo's kernel stands by.
  EXPECT_TRUE(is_finite(0x1p8, 0x1p9));
}

TEST_P(VendorAttention, ABiasMayLieBeyondFp16) {
  normalized = false;
  AttentionCase given = plain_case({5}, {5});
  const at::Tensor bias = torch::eye(5).view({1, 1, 5, 5}) * 1e6;
  given.operands.bias = tested().quantize(moved(bias), format(), {});
  const ops::AttentionOperands x{moved(given.operands.q), moved(given.operands.k),
                                 moved(given.operands.v), given.operands.bias};
  expect_near(tested().attention(x, given.layout, format(), false).output,
              wide(given.operands.v).data, 1);
}

INSTANTIATE_TEST_SUITE_P(, VendorAttention, testing::Values(Precision::fp16, Precision::bf16),
                         [](const auto& run) { return std::string(to_string(run.param)); });

}  // namespace
}  // namespace mezzo::test
