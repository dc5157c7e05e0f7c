// Whole models and training steps on the GPU, against Transformers and the CPU.

#include <optional>
#include <string>
#include <vector>

#include "gpu/on_gpu.h"
#include "mezzo/amp/mixed_precision.h"
#include "mezzo/models/bert.h"
#include "mezzo/nn/layer_stack.h"
#include "mezzo/testing/checks.h"
#include "models/subject.h"
#include "models/variants.h"

namespace mezzo::test {
namespace {

class Models : public InEachPrecision {};

TEST_P(Models, OutputsAndEveryGradientAreTransformers) {
  for (const Variant& variant : variants()) {
    SCOPED_TRACE(variant.name);
    const Subject subject(variant.name);
    subject.module->to(device());
    const Autocast autocast(GetParam());
    EXPECT_LT(subject.output_error(), variant.output_limit(GetParam()));
    EXPECT_LT(worst(subject.gradient_errors()), variant.gradient_limit(GetParam()));
  }
}

// LibTorch's attention kernels take heads of this width, so its layers are fused ones.
std::shared_ptr<Encoder> bert_with_dropout(int64_t layers) {
  return make_bert({.vocab_size = 16,
                    .hidden_size = 16,
                    .num_hidden_layers = layers,
                    .num_attention_heads = 2,
                    .intermediate_size = 16,
                    .attention_probs_dropout_prob = 0.5,
                    .initializer_range = 0.3});
}

// Those kernels would drop other weights than fp32 does.
TEST_P(Models, AreComparedWithFp32UnderTheSameDropout) {
  const auto bert = bert_with_dropout(1);
  bert->to(device());
  bert->train();
  const at::Tensor ids = torch::arange(1, 13).reshape({2, 6});
  const Batch batch = Batch::from_padded(ids, torch::ones_like(ids));
  EXPECT_EQ(find_drift(*bert, [&] { return bert->forward(batch); }, {GetParam()}), std::nullopt);
}

TEST_P(Models, KeepTheirGradientsUnderCheckpointing) {
  const auto gradient = [](bool checkpoints) {
    torch::manual_seed(0);
    const auto bert = bert_with_dropout(2);
    bert->to(device());
    set_gradient_checkpointing(*bert, checkpoints);
    const at::Tensor ids = torch::arange(1, 13).reshape({2, 6});
    const Autocast autocast(GetParam());
    bert->forward(Batch::from_padded(ids, torch::ones_like(ids))).select(1, 0).sum().backward();
    return bert->named_parameters()["encoder.layer.0.attention.self.query.weight"].grad();
  };
  EXPECT_LT(relative_error(gradient(true), gradient(false)), tolerance(GetParam(), 2));
  EXPECT_EQ(trace.kernels().contains("stack_gradients/cuda"), GetParam() != Precision::fp32);
}

MEZZO_IN_EACH_PRECISION(Models);

Subject with_huge_values(at::Device device) {
  Subject subject("bert_gelu");
  subject.rescale("value.weight", 0x1p30);
  subject.rescale("value.bias", 0x1p30);
  subject.rescale("attention.output.dense.weight", 0x1p-30);
  subject.module->to(device);
  return subject;
}

TEST_F(OnGpu, RangeScalingGivesAHugeModelTheAccuracyOfATameOne) {
  const Autocast autocast(Precision::fp16);
  const Subject tame("bert_gelu");
  tame.module->to(device());
  const double error = worst(tame.gradient_errors());
  EXPECT_LT(error, kBertGelu.gradient_limit(Precision::fp16));
  EXPECT_LT(worst(with_huge_values(device()).gradient_errors(0x1p-40)), 1.5 * error);
}

TEST_F(OnGpu, PlainFp16NamesTheLayerThatOverflows) {
  const Subject subject = with_huge_values(device());
  MixedPrecision amp(*subject.module, {.precision = Precision::fp16, .range_scaling = false});
  amp.backward([&] { return subject.loss(); });
  EXPECT_EQ(amp.step().skip_reason, SkipReason::non_finite_loss);
  EXPECT_THAT([&] { amp.finish(); }, testing::ThrowsMessage<NumericalError>(testing::HasSubstr(
                                         "encoder.layer.0.attention.self.value")));
}

TEST_F(OnGpu, ScoresTooLargeForAFusedSublayerAreTracedToIt) {
  const auto bert = make_bert({.vocab_size = 16,
                               .hidden_size = 16,
                               .num_hidden_layers = 2,
                               .num_attention_heads = 2,
                               .intermediate_size = 16});
  for (const std::string name : {"query", "key"}) {
    bert->named_parameters()["encoder.layer.1.attention.self." + name + ".weight"].detach().mul_(
        1e7);
  }
  bert->to(device());
  const at::Tensor ids = torch::arange(1, 13).reshape({2, 6});
  MixedPrecision amp(*bert, {.precision = Precision::fp16});
  amp.backward([&] { return bert->forward(Batch::from_padded(ids, torch::ones_like(ids))).sum(); });
  EXPECT_EQ(amp.step().skip_reason, SkipReason::non_finite_loss);
  EXPECT_THAT([&] { amp.finish(); },
              testing::ThrowsMessage<NumericalError>(testing::AllOf(
                  testing::HasSubstr("encoder.layer.1.attention"), testing::HasSubstr("bf16"))));
}

// With dropout, accumulation, clipping and checkpointing.
TEST_F(OnGpu, EveryOptimizerTakesTheCpusSteps) {
  for (const OptimizerChoice& optimizer : std::vector<OptimizerChoice>{
           AdamW{.lr = 1e-3, .eps = 1e-4, .weight_decay = 0.1}, SGD{.lr = 0.1}, Adafactor{1e-3}}) {
    const auto train = [&](at::Device where) {
      const Subject subject("bert_gelu");
      subject.module->to(where);
      subject.module->train();
      set_gradient_checkpointing(*subject.module);
      torch::manual_seed(1);
      MixedPrecision amp(
          *subject.module,
          {.precision = Precision::fp32, .optimizer = optimizer, .max_grad_norm = 1});
      std::vector<double> figures;
      for (const int batches : {2, 1, 1}) {
        for (int i = 0; i < batches; ++i) amp.backward([&] { return subject.loss(); });
        const StepResult step = amp.step();
        figures.insert(figures.end(), {step.loss.value_or(NAN), step.grad_norm.value_or(NAN)});
      }
      return torch::tensor(figures);
    };
    EXPECT_LT(relative_error(train(device()), train(at::kCPU)), tolerance(Precision::fp32, 256));
  }
}

TEST_F(OnGpu, AnOverflowedGradientSkipsTheStep) {
  const Subject subject("bert_gelu");
  subject.module->to(device());
  const at::Tensor weight = subject.module->named_parameters()["classifier.weight"];
  const at::Tensor before = weight.detach().clone();
  MixedPrecision amp(*subject.module, {.precision = Precision::fp16});
  amp.backward([&] { return (weight * 1e35).sum(); });
  EXPECT_EQ(amp.step().overflow_in, "classifier.weight");
  EXPECT_TRUE(weight.equal(before));
}

}  // namespace
}  // namespace mezzo::test
