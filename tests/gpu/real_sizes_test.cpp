// The kernels and a whole model at the sizes that people train at, where cuBLAS takes other kernels
// and many blocks run at once. The oracle runs on the card too, in LibTorch's fp64.

#include <map>
#include <string>
#include <vector>

#include "gpu/kernel_checks.h"
#include "mezzo/amp/mixed_precision.h"
#include "mezzo/models/bert.h"
#include "mezzo/models/masked_language_model.h"
#include "mezzo/nn/cross_entropy.h"
#include "ops/backend.h"

namespace mezzo::test {
namespace {

struct Sizes {
  int64_t heads;
  int64_t head_dim;
  int64_t sequences;
  int64_t length;
  int64_t vocabulary;
  int64_t many_sequences;

  int64_t width() const { return heads * head_dim; }
  int64_t tokens() const { return sequences * length; }

  // Full sequences, and ones whose lengths no tile divides.
  std::array<std::vector<int64_t>, 2> batches() const {
    std::vector<int64_t> ragged(sequences);
    for (int64_t i = 0; i < sequences; ++i) ragged[i] = length - 1 - 2 * (i * 37 % (length / 2));
    return {std::vector(sequences, length), ragged};
  }
};

// BERT-base's, with XLM-R's vocabulary.
constexpr Sizes kRealSizes{12, 64, 32, 512, 250'002, 70'000};
// The emulator only shows that these tests run.
constexpr Sizes kEmulatedSizes{1, 8, 2, 18, 37, 3};

class RealSizes : public KernelChecks {
 protected:
  void SetUp() override {
    KernelChecks::SetUp();
    if (IsSkipped()) return;
    oracle = device();
    if (device().is_privateuseone()) sizes = kEmulatedSizes;
  }

  // Returns it with no dropout, which FlashAttention would draw differently.
  AttentionCase plain_attention(const std::vector<int64_t>& lengths) const {
    AttentionCase given = attention_case(lengths, lengths, sizes.head_dim, sizes.heads);
    given.layout.dropout = {};
    return given;
  }

 public:
  Sizes sizes = kRealSizes;
};

TEST_P(RealSizes, RowKernels) {
  for (const int64_t rows : {sizes.tokens(), sizes.tokens() / 3}) {
    longest_sum = rows;
    expect_rounding({rows, sizes.width()}, 1e6);
    expect_dropout({rows, sizes.width()});
    expect_activation({rows, 4 * sizes.width()}, Activation::gelu, 1, rows != sizes.tokens());
    expect_norm({rows, sizes.width()}, ops::NormKind::layer, true);
  }
}

TEST_P(RealSizes, TheThreeProductsOfALayer) {
  const int64_t in = sizes.width();
  for (const auto& [rows, out] : {Shape{sizes.tokens(), 4 * in},
                                  {sizes.tokens() / 3, in},
                                  {sizes.sequences, 3},
                                  {sizes.sequences + 5, sizes.vocabulary}}) {
    longest_sum = in;
    expect_product(rows, out, in, {.b_transposed = true, .biased = true});
    longest_sum = out;
    expect_product(rows, in, out, {});
    longest_sum = rows;
    expect_product(out, in, rows, {.a_transposed = true, .accumulates = rows != sizes.tokens()});
  }
}

TEST_P(RealSizes, TheLossOverAVocabulary) {
  longest_sum = sizes.vocabulary / 256;  // A thread's share of a row.
  expect_cross_entropy({sizes.sequences + 5, sizes.vocabulary});
}

TEST_P(RealSizes, PlainAttention) {
  longest_sum = sizes.length;
  for (const std::vector<int64_t>& lengths : sizes.batches()) {
    expect_attention(plain_attention(lengths));
  }
  EXPECT_EQ(trace.kernels().contains("attention_backward/flash"),
            GetParam() != Precision::fp32 && !on_cpu() && backend().gpus().front().has_bf16());
}

TEST_P(RealSizes, T5sAndFunnelsAttention) {
  longest_sum = sizes.tokens();  // Of a bias's gradient.
  const std::vector<int64_t> lengths = sizes.batches()[1];
  AttentionCase t5 = attention_case(lengths, lengths, sizes.head_dim, sizes.heads);
  AttentionCase funnel = t5;
  t5.layout.band.after = 0;
  t5.operands.bias = operand({sizes.heads, 2 * sizes.length - 1});
  {
    const ops::SameDropout on_mezzos_kernel;
    expect_attention(t5);
  }
  t5.layout.dropout = {};
  expect_attention(t5);
  add_relative_terms(funnel, {sizes.length, 1, 1});
  expect_attention(funnel);
}

// A grid has at most 65,535 blocks along its second side.
TEST_P(RealSizes, MoreSequencesThanFlashAttentionTakes) {
  const std::vector<int64_t> pairs(sizes.many_sequences, 2);
  AttentionCase given = attention_case(pairs, pairs, 8, 1);
  given.layout.dropout = {};
  const auto& [layout, x] = given;
  const auto by_pair = [&](const Scaled& rows) { return wide(rows).data.view({-1, 2, 8}); };
  const at::Tensor weights = (by_pair(x.q).bmm(by_pair(x.k).mT()) * layout.scale).softmax(2);
  const ops::Attended forward = attend(given);
  expect_near(forward.output, weights.bmm(by_pair(x.v)).flatten(0, 1), 2);
  expect_near(
      tested().attention_backward(moved(x.q.widen()), forward.saved, layout, format(), false).v,
      weights.mT().bmm(by_pair(x.q)).flatten(0, 1), 3);
}

// AdamW's first step is the rate times g / (|g| + eps).
TEST_P(RealSizes, AStepOnAVocabularysEmbeddings) {
  if (GetParam() != Precision::fp16) GTEST_SKIP() << "the optimizer is the same in each precision";
  const at::Tensor slope = moved(torch::randn({sizes.vocabulary, sizes.width()}));
  torch::nn::Module module;
  const at::Tensor table = module.register_parameter("table", torch::zeros_like(slope));
  MixedPrecision amp(
      module,
      {.precision = Precision::fp16, .optimizer = AdamW{.lr = 0.5, .eps = 1}, .max_grad_norm = 0});
  amp.backward([&] { return (table * slope).sum(); });
  const at::Tensor g = wide(slope);
  EXPECT_NEAR(amp.step().grad_norm.value_or(NAN) / g.norm().item<double>(), 1,
              tolerance(Precision::fp32, 1));
  expect_near(table.detach(), -0.5 * g / (g.abs() + 1), 0);
}

Batch masked_batch(const std::vector<int64_t>& lengths, int64_t vocabulary) {
  const at::Tensor ends = torch::tensor(lengths).unsqueeze(1);
  const at::Tensor mask = torch::arange(ends.max().item<int64_t>()).lt(ends).to(at::kLong);
  Batch batch = Batch::from_padded(torch::randint(1, vocabulary, mask.sizes()), mask);
  const int64_t tokens = batch.packing.tokens();
  batch.labels = torch::randint(vocabulary, {tokens})
                     .masked_fill(torch::arange(tokens).remainder(29).ne(0), kIgnoredLabel);
  return batch;
}

TEST_P(RealSizes, AMaskedLanguageModelsLossAndGradients) {
  constexpr int64_t kLayers = 2;
  MaskedLanguageModel model(make_bert({.vocab_size = sizes.vocabulary,
                                       .hidden_size = sizes.width(),
                                       .num_hidden_layers = kLayers,
                                       .num_attention_heads = sizes.heads,
                                       .intermediate_size = 4 * sizes.width(),
                                       .attention_probs_dropout_prob = 0,
                                       .initializer_range = 1 / std::sqrt(sizes.width())}));
  model.to(device());
  model.train();
  const auto run = [&](const Batch& batch, at::ScalarType weights) {
    model.zero_grad();
    model.to(weights);
    torch::manual_seed(1);  // For the same dropout.
    const Autocast autocast(GetParam());
    const at::Tensor loss = model.loss(batch).sum;
    loss.backward();
    std::map<std::string, at::Tensor> results{{"loss", loss.detach()}};
    for (const auto& weight : model.named_parameters()) {
      // Softmax ignores a bias of the keys, so its gradient is only noise.
      if (weight->grad().defined() && !weight.key().ends_with("key.bias")) {
        results[weight.key()] = weight->grad();
      }
    }
    return results;
  };
  longest_sum = sizes.vocabulary;
  for (const std::vector<int64_t>& lengths : sizes.batches()) {
    const Batch batch = masked_batch(lengths, sizes.vocabulary);
    const auto actual = run(batch, at::kFloat);
    const auto expected = run(batch, at::kDouble);
    ASSERT_EQ(actual.size(), expected.size());
    for (const auto& [name, value] : expected) {
      SCOPED_TRACE(name);
      expect_near(actual.at(name), value, 4 * (8 * kLayers + 2));  // Four for each product.
    }
  }
}

MEZZO_IN_EACH_PRECISION(RealSizes);

}  // namespace
}  // namespace mezzo::test
