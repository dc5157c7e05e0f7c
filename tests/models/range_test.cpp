// Models whose activations or gradients lie far outside fp16's range. Each is a fixture with
// weights rescaled so that its function stays the same, so Transformers' results for the fixture
// still hold.

#include <cmath>
#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "core/layer_watch.h"
#include "mezzo/amp/mixed_precision.h"
#include "models/subject.h"
#include "models/variants.h"

namespace mezzo::test {
namespace {

struct Rescaling {
  const char* fixture;
  std::vector<std::string> multiplied;
  std::vector<std::string> divided;
  const char* first_overflow;  // The layer that plain fp16 fails in.

  Subject apply(double factor) const {
    Subject subject(fixture);
    for (const std::string& ending : multiplied) subject.rescale(ending, factor);
    for (const std::string& ending : divided) subject.rescale(ending, 1 / factor);
    return subject;
  }
};

void PrintTo(const Rescaling& rescaling, std::ostream* out) {
  *out << rescaling.fixture;
}

std::vector<Rescaling> rescalings() {
  return {// The trunk, and the layers that read it.
          {"mobilebert",
           {"embeddings.LayerNorm.weight", "embeddings.LayerNorm.bias", "bottleneck.dense.weight",
            "bottleneck.dense.bias", "bottleneck.LayerNorm.bias"},
           {"bottleneck.input.dense.weight", "bottleneck.attention.dense.weight", "value.weight",
            "pooler.dense.weight"},
           "mobilebert.encoder.layer.0.bottleneck.input.dense"},
          // The values.
          {"funnel",
           {"v_head.weight", "v_head.bias"},
           {"post_proj.weight"},
           "encoder.blocks.0.0.attention.v_head"},
          // The residual stream, the values and the feed-forward networks. Norms undo it.
          {"mt5",
           {"shared.weight", ".v.weight", "wi_1.weight"},
           {},
           "encoder.block.0.layer.0.SelfAttention.v"}};
}

class Range : public testing::TestWithParam<Rescaling> {
 public:
  static double error(const Subject& subject, Precision precision, double weight = 1) {
    const Autocast autocast(precision);
    return worst(subject.gradient_errors(weight));
  }

  // Powers of two leave every mantissa alone, so errors would be equal but for T5's epsilon.
  static void expect_as_accurate_as_tame(const Subject& subject, double weight) {
    const double fp16 = error(subject, Precision::fp16, weight);
    EXPECT_LT(fp16, 1.5 * error(Subject(GetParam().fixture), Precision::fp16));
    EXPECT_LT(fp16, error(subject, Precision::bf16, weight) / 3);
    const kernels::Trace trace;
    const double int16 = error(subject, Precision::int16, weight);
    EXPECT_THAT(trace.kernels(), testing::Contains(testing::HasSubstr("_int16/")));
    EXPECT_LT(int16, 2 * fp16);
    EXPECT_LT(int16, error(subject, Precision::bf16, weight) / 3);
  }
};

TEST_P(Range, HugeActivationsCostNoAccuracy) {
  for (const double factor : {0x1p24, 0x1p40}) {
    const Subject subject = GetParam().apply(factor);
    double largest = 0;
    const LayerWatch watch([&](const LayerCall& call) {
      largest = std::max(largest, call.output.abs().max().item<double>());
    });
    expect_as_accurate_as_tame(subject, 1);
    EXPECT_GT(largest, factor);
  }
}

TEST_P(Range, TinyGradientsCostNoAccuracy) {
  for (const double factor : {1.0, 0x1p24}) {
    expect_as_accurate_as_tame(GetParam().apply(factor), 0x1p-50);
  }
  const Autocast plain(Precision::fp16, /*range_scaling=*/false);
  EXPECT_GE(worst(Subject(GetParam().fixture).gradient_errors(0x1p-50)), 1);
}

TEST_P(Range, EveryOperandIsFp16) {
  const Subject subject = GetParam().apply(0x1p24);
  const kernels::Trace trace;
  const LayerWatch watch([](const LayerCall& call) {
    EXPECT_TRUE(!call.input.data.defined() || call.input.data.scalar_type() == at::kHalf);
  });
  error(subject, Precision::fp16);
  std::vector<std::string> products;
  for (const std::string& kernel : trace.kernels()) {
    if (kernel.starts_with("matmul/")) products.push_back(kernel);
    EXPECT_THAT(kernel, testing::Not(testing::AnyOf(testing::HasSubstr("fp32"),
                                                    testing::HasSubstr("bf16"))));
  }
  EXPECT_THAT(products, testing::Contains(testing::EndsWith("fp16/fp16")));
  EXPECT_THAT(trace.kernels(), testing::Contains("attention_backward/fp16"));
}

TEST_P(Range, TheFirstStepIsApplied) {
  const Subject subject = GetParam().apply(0x1p24);
  MixedPrecision amp(*subject.module, {.precision = Precision::fp16, .optimizer = SGD{.lr = 0}});
  amp.backward([&] { return subject.loss(); });
  const StepResult step = amp.step();
  EXPECT_TRUE(step.applied);
  EXPECT_NEAR(step.loss.value_or(NAN), subject.data.expected.at("loss").item<double>(), 0.01);
}

TEST_P(Range, PlainFp16StopsAndNamesTheLayer) {
  const Subject subject = GetParam().apply(0x1p24);
  MixedPrecision amp(*subject.module, {.precision = Precision::fp16, .range_scaling = false});
  const auto train = [&] {
    for (int step = 0; step < 50; ++step) {
      amp.backward([&] { return subject.loss(); });
      amp.step();
    }
  };
  EXPECT_THAT(train, testing::ThrowsMessage<NumericalError>(testing::AllOf(
                         testing::HasSubstr(GetParam().first_overflow), testing::HasSubstr("e+0"),
                         testing::HasSubstr("range_scaling"))));
}

// MobileBERT has no normalization to bring a huge word back to the size of the others.
TEST(Outlier, LeavesTheOtherSequencesRightOrNamesTheLayer) {
  for (int exponent = 4; exponent <= 13; ++exponent) {
    const Subject subject("mobilebert");
    const Batch& batch = subject.data.batch;
    const at::Tensor others = batch.input_ids.slice(0, batch.packing.length(0));
    int64_t word = 1;
    while (others.eq(word).any().item<bool>()) ++word;
    batch.input_ids[0] = word;
    subject.module->named_parameters()["mobilebert.embeddings.word_embeddings.weight"]
        .detach()[word] *= std::pow(10.0, exponent);

    MixedPrecision amp(*subject.module, {.precision = Precision::fp16});
    const at::Tensor logits = amp.evaluate([&] { return subject.logits(); }).slice(0, 1);
    if (logits.isfinite().all().item<bool>()) {
      EXPECT_LT(relative_error(logits, subject.data.expected.at("logits").slice(0, 1)),
                variants().front().output_limit(Precision::fp16))
          << "at 1e" << exponent;
      continue;
    }
    EXPECT_GT(exponent, 7);
    amp.backward([&] { return subject.loss(); });
    amp.step();
    EXPECT_THAT([&] { amp.finish(); },
                testing::ThrowsMessage<NumericalError>(testing::AllOf(
                    testing::HasSubstr("mobilebert."), testing::HasSubstr("differ in size"),
                    testing::HasSubstr("bf16"))));
  }
}

INSTANTIATE_TEST_SUITE_P(Families, Range, testing::ValuesIn(rescalings()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace mezzo::test
