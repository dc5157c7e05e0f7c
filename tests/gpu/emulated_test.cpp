// Puts the emulator in the GPU's place, and tests what only it can show.

#include <memory>
#include <optional>
#include <set>
#include <stdexcept>
#include <thread>

#include "gpu/emulator/device.h"
#include "gpu/emulator/launcher.h"
#include "gpu/jobs.h"
#include "gpu/on_gpu.h"
#include "mezzo/amp/mixed_precision.h"
#include "models/subject.h"
#include "models/variants.h"
#include "ops/cuda/flash_attention.h"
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

TEST(FlashAttention, IsLeftOutOfBatchesThatItHasNoRoomFor) {
  const auto takes = [](int64_t sequences, int64_t heads) {
    const Packing packing = Packing::uniform(sequences, 2);
    const Scaled x{torch::empty({1, 8 * heads}, at::kBFloat16).expand({2 * sequences, -1})};
    return ops::cuda::flash_takes({x, x, x}, {packing, packing, heads});
  };
  EXPECT_TRUE(takes(65'535, 1));
  EXPECT_FALSE(takes(65'536, 1));
  EXPECT_FALSE(takes(1, 65'536));
  // At BERT-base's width, its spare rows pass a gibibyte between these two.
  EXPECT_TRUE(takes(2'730, 96));
  EXPECT_FALSE(takes(2'731, 96));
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
