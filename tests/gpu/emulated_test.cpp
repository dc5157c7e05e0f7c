// Puts the emulator in the GPU's place, and tests what only it can show.

#include <memory>
#include <optional>
#include <set>
#include <stdexcept>
#include <thread>

#include "gpu/emulator/bert_traffic.h"
#include "gpu/emulator/device.h"
#include "gpu/emulator/launcher.h"
#include "gpu/jobs.h"
#include "gpu/kernel_checks.h"
#include "mezzo/amp/mixed_precision.h"
#include "models/subject.h"
#include "models/variants.h"
#include "ops/cuda/vendor_attention.h"
#include "ops/linear.h"

namespace mezzo::test {
namespace {

using testing::HasSubstr;

// In force while it is alive.
struct EmulatedCard {
  explicit EmulatedCard(ops::cuda::Platform platform)
      : accelerator(ops::cuda::make_accelerator(std::move(platform))), in_use(*accelerator) {}

  std::unique_ptr<ops::Accelerator> accelerator;
  ops::UseAccelerator in_use;
};

class Emulation : public testing::Environment {
 public:
  void SetUp() override { card_.emplace(emulator::platform()); }
  void TearDown() override { card_.reset(); }

 private:
  std::optional<EmulatedCard> card_;
};

const auto* const kEmulation = testing::AddGlobalTestEnvironment(new Emulation);

class Waits : public OnGpu, public testing::WithParamInterface<Job> {};

// The difference between a longer and a shorter run leaves out loading, saving and the first step.
TEST_P(Waits, ComeOnceAStep) {
  const JobFolder folder(GetParam());
  const auto waits_in = [&](int steps) {
    const int64_t before = emulator::host_waits();
    folder.train(std::format("--fp16 --gradient_accumulation_steps 2 --max_steps {}", steps),
                 false);
    return emulator::host_waits() - before;
  };
  EXPECT_EQ(waits_in(2) - waits_in(1), 1);
}

INSTANTIATE_TEST_SUITE_P(, Waits, testing::ValuesIn(jobs()), testing::PrintToStringParamName());

// Rank 0 of two, where the other has no data and so adds zeros.
struct WithIdlePartner final : Communicator {
  struct Done final : Pending {
    bool poll() override { return true; }
    void wait() override {}
  };

  int rank() const override { return 0; }
  int size() const override { return 2; }
  std::unique_ptr<Pending> start_sum(const at::Tensor& values) override {
    if (!values.is_cpu()) summed_on_gpu += values.numel();
    callers.insert(std::this_thread::get_id());
    return std::make_unique<Done>();
  }
  void broadcast(const at::Tensor& /*values*/, int /*root*/) override {}

  int64_t summed_on_gpu = 0;
  std::set<std::thread::id> callers;
};

TEST_F(OnGpu, ProcessesSumGradientsAndLossOnTheGpuAndStillWaitOnce) {
  const Subject subject("bert_gelu");
  subject.module->to(device());
  const auto processes = std::make_shared<WithIdlePartner>();
  MixedPrecision amp(*subject.module, {.precision = Precision::fp16, .communicator = processes});
  int64_t waits = 0;
  for (int step = 0; step < 2; ++step) {
    waits = emulator::host_waits();
    amp.backward([&] { return subject.loss(); }, {.last = true});
    EXPECT_TRUE(amp.step().applied);
  }
  EXPECT_EQ(emulator::host_waits() - waits, 1);
  int64_t weights = 0;
  for (const at::Tensor& parameter : subject.module->parameters()) weights += parameter.numel();
  EXPECT_EQ(processes->summed_on_gpu, 2 * (weights + 1));
}

// Autograd would complete one gradient on this thread, and the other on the GPU's.
TEST_F(OnGpu, GradientsOnTwoDevicesAreSentFromOneThread) {
  const kernels::Trace expects_fallbacks;
  torch::nn::Module module;
  const at::Tensor here = module.register_parameter("here", torch::zeros({2}));
  const at::Tensor there = module.register_parameter("there", moved(torch::zeros({3})));
  const auto processes = std::make_shared<WithIdlePartner>();
  MixedPrecision amp(
      module, {.precision = Precision::fp16, .optimizer = SGD{.lr = 1}, .communicator = processes});
  amp.backward([&] { return here.sum() / 4 + there.sum().cpu() / 8; }, {.last = true});
  EXPECT_TRUE(amp.step().applied);
  EXPECT_THAT(processes->callers, testing::ElementsAre(std::this_thread::get_id()));
  EXPECT_TRUE(here.equal(torch::full({2}, -0.25)));
  EXPECT_TRUE(there.cpu().equal(torch::full({3}, -0.125)));
}

TEST_F(OnGpu, ACardWithoutBf16SuggestsFp16AndDefaultsToIt) {
  const EmulatedCard old(emulator::platform(75));
  const JobFolder folder(jobs().front());
  EXPECT_THAT([&] { folder.train("--bf16"); }, rejects("--bf16", "sm_75", "Pass --fp16"));
  EXPECT_THAT([&] { folder.train("--device cuda:1"); }, rejects("last visible GPU is cuda:0"));
  folder.train("--max_steps 1", false);
  EXPECT_THAT(log.text(), HasSubstr("running in fp16"));

  const Autocast autocast(Precision::bf16);
  const at::Tensor x = moved(torch::ones({2, 2}));
  EXPECT_THAT([&] { ops::linear(x, {{x}}); }, rejects("has no bf16", "fp16"));
}

TEST_F(OnGpu, WithoutACardTheCpuIsTheDefaultAndCudaAnError) {
  const EmulatedCard none({});
  const JobFolder folder(jobs().front());
  EXPECT_THAT([&] { folder.train("--device cuda"); }, rejects("no GPU is visible", "--device cpu"));
  folder.train("--max_steps 1 --threads 1", false);
  EXPECT_THAT(log.text(), HasSubstr("on 1 thread"));
}

TEST_F(OnGpu, WorkThatFallsBackToLibTorchIsTraced) {
  const kernels::Trace own;
  torch::nn::Module module;
  const at::Tensor weight = module.register_parameter("weight", moved(torch::ones({3, 2})));
  MixedPrecision amp(module, {.precision = Precision::fp16});
  const ops::ForceReference reference;
  amp.backward([&] { return ops::linear(moved(torch::ones({1, 2})), {{weight}})[0].sum(); });
  amp.step();
  EXPECT_THAT(own.fallbacks(), testing::ElementsAre("adamw", "layers", "magnitudes"));
}

class BeforeFlashAttention : public KernelChecks {};

TEST_P(BeforeFlashAttention, PackedSequencesArePaddedForTheMemoryEfficientKernel) {
  const Override vendor_alone(thread_state.attends_to_normalized_rows, true);
  const EmulatedCard t4(emulator::platform(75));
  AttentionCase given = attention_case({40, 9, 21}, {40, 9, 21}, 16);
  given.layout.dropout = {};
  expect_attention(given);
  given.layout.band.after = 0;
  expect_attention(given);
  EXPECT_THAT(trace.kernels(), testing::Contains("attention_backward/efficient"));
}

INSTANTIATE_TEST_SUITE_P(, BeforeFlashAttention, testing::Values(Precision::fp16));

TEST(LibTorchsAttention, IsLeftOutOfBatchesThatItHasNoRoomFor) {
  const auto takes = [](const std::vector<int64_t>& lengths, int64_t heads, bool masked = false) {
    const Packing packing = Packing::from_lengths(lengths);
    const at::Tensor keep = masked ? torch::ones({1, 1, 1, 1}, at::kBool) : at::Tensor();
    return ops::cuda::vendor_takes(emulator::platform().gpus[0], {.keep = keep}, 8 * heads,
                                   {packing, packing, heads, 1}, {at::kHalf, true});
  };
  EXPECT_TRUE(takes(std::vector<int64_t>(65'535, 2), 1));
  EXPECT_FALSE(takes(std::vector<int64_t>(65'536, 2), 1));
  EXPECT_FALSE(takes({2}, 65'536));
  // Too many scores, and too much padding.
  EXPECT_TRUE(takes({4096}, 16, true));
  EXPECT_FALSE(takes({4097}, 16, true));
  EXPECT_TRUE(takes({16, 1, 1, 1, 1}, 1, true));
  EXPECT_FALSE(takes({17, 1, 1, 1, 1}, 1, true));
  // On a T4, too many random draws.
  for (const int64_t sequences : {2, 3}) {
    const Packing packing = Packing::uniform(sequences, 8192);
    EXPECT_EQ(ops::cuda::vendor_takes(emulator::platform(75).gpus[0], {}, 128,
                                      {packing, packing, 16, 1, {.rate = 0.1}}, {at::kHalf, true}),
              sequences == 2);
  }
  // At BERT-base's width, FlashAttention's spare rows pass a gibibyte between these two.
  const auto with_one_long = [](size_t sequences) {
    std::vector<int64_t> lengths(sequences, 2);
    lengths[0] = 512;
    return lengths;
  };
  EXPECT_TRUE(takes(with_one_long(2'730), 96));
  EXPECT_FALSE(takes(with_one_long(2'731), 96));
}

TEST_F(OnGpu, TheMeterCountsWhatALaunchMoves) {
  const at::Tensor x = moved(torch::ones({64, 512}));
  const emulator::Meter meter;
  backend().quantize(x, {at::kBFloat16}, {});
  EXPECT_EQ(meter.traffic().launches, 1);
  EXPECT_EQ(meter.traffic().bytes, 64 * 512 * (4 + 2));
}

TEST_F(OnGpu, AStepOfTwelveLayersTakesAtMost500Launches) {
  const auto [passes, weights] = emulator::bert_traffic({12, 2, 8, 2, 4}, Precision::fp16);
  EXPECT_LE(passes.launches + weights.launches, 500);
}

// Narrow accesses are not counted, so too low a figure would show that a kernel makes them. This
// is a sixteenth of BERT-base's width and of 32 x 128 tokens, and so a 256th of its bytes.
TEST_F(OnGpu, ALayerMovesAboutAGigabyte) {
  const auto bytes = [](int64_t layers) {
    return emulator::bert_traffic({layers, 2, 24, 2, 128}, Precision::fp16).passes.bytes;
  };
  EXPECT_NEAR(256 * static_cast<double>(bytes(3) - bytes(2)), 1e9, 1e7);
}

TEST(Launcher, RefusesThreadsThatPartWays) {
  for (const unsigned some : {1U, 32U}) {
    const auto kernel = [some] {
      if (emulator::place.thread.x < some) emulator::wait_for_block();
    };
    EXPECT_THROW(emulator::run_grid(1, 64, kernel), std::logic_error);
  }
}

}  // namespace
}  // namespace mezzo::test
