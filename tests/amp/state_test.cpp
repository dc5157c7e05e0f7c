#include "amp/modules.h"
#include "mezzo/io/tensor_file.h"
#include "mezzo/nn/linear.h"
#include "mezzo/testing.h"
#include "support/files.h"

namespace mezzo::test {
namespace {

// Of a layer with both a matrix and a vector. Steps 2 and 4 overflow, and the scale doubles after
// three clean ones, so each count of the scaler matters.
class SavedRun {
 public:
  explicit SavedRun(const OptimizerChoice& optimizer)
      : amp(*layer, {.precision = Precision::fp16,
                     .optimizer = optimizer,
                     .schedule = {Decay::linear, 2, 12},
                     .loss_scaler = {.initial_scale = 8, .growth_interval = 3, .hysteresis = 2}}) {}

  void run_until(int64_t end) {
    for (int64_t step = amp.applied_steps() + amp.skipped_steps(); step < end; ++step) {
      torch::manual_seed(step);
      const OverflowInjection overflow(*layer, "bias", step == 2 || step == 4 ? 1 : 0);
      scales.push_back(
          train_step(amp, [&] { return layer(torch::randn({4, 3})).square().mean(); }).loss_scale);
    }
  }

  Linear layer{3, 2};
  MixedPrecision amp;
  std::vector<double> scales;
};

TEST(State, GoesOnExactlyFromAnyStepThroughAFile) {
  const TempDir folder;
  for (const OptimizerChoice& optimizer : std::vector<OptimizerChoice>{
           AdamW{.lr = 0.1}, Adafactor{.lr = 0.1}, SGD{.lr = 0.1}, LAMB{.lr = 0.1}}) {
    for (int64_t stop = 0; stop < 8; ++stop) {
      SavedRun whole(optimizer);
      whole.run_until(stop);
      save_tensors(folder.path() / "state", whole.amp.state());
      SavedRun resumed(optimizer);
      resumed.layer->weight.detach().copy_(whole.layer->weight.detach());
      resumed.layer->bias.detach().copy_(whole.layer->bias.detach());
      resumed.amp.load_state(load_tensors(folder.path() / "state"));

      whole.run_until(10);
      resumed.run_until(10);
      EXPECT_EQ(values(resumed.layer->weight), values(whole.layer->weight)) << stop;
      EXPECT_EQ(values(resumed.layer->bias), values(whole.layer->bias)) << stop;
      EXPECT_EQ(resumed.scales, std::vector(whole.scales.begin() + stop, whole.scales.end()));
      EXPECT_THAT(whole.scales, testing::ElementsAre(8, 8, 8, 8, 8, 4, 4, 4, 8, 8));
    }
  }
}

TEST(State, OneThatDoesNotFitIsNamedAndChangesNothing) {
  SavedRun saved(AdamW{});
  saved.run_until(1);
  Linear wider(4, 2);
  MixedPrecision other_shape(*wider, {.precision = Precision::fp16});
  EXPECT_THAT([&] { other_shape.load_state(saved.amp.state()); }, throws<InputError>("weight"));
  EXPECT_EQ(other_shape.applied_steps(), 0);

  SavedRun other_optimizer(SGD{});
  EXPECT_THAT([&] { other_optimizer.amp.load_state(saved.amp.state()); },
              throws<InputError>("bias"));
  MixedPrecision other_precision(*saved.layer, {.precision = Precision::bf16});
  EXPECT_THAT([&] { other_precision.load_state(saved.amp.state()); },
              throws<InputError>("another precision than bf16"));
  NamedTensors partial = saved.amp.state();
  partial.erase("loss_scaler/scale");
  EXPECT_THAT([&] { saved.amp.load_state(partial); }, throws<InputError>("loss_scaler/scale"));
}

}  // namespace
}  // namespace mezzo::test
