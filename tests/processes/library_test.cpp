// MixedPrecision and Retriever in real processes. Every process runs every test, and the oracle is
// arithmetic or one process on the joint batch.

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "amp/modules.h"
#include "mezzo/core/mpi_communicator.h"
#include "mezzo/core/processes.h"
#include "mezzo/models/bert.h"
#include "mezzo/models/masked_language_model.h"
#include "mezzo/models/retriever.h"
#include "mezzo/nn/layer_stack.h"
#include "mezzo/nn/linear.h"
#include "mezzo/train/objective.h"
#include "mezzo/train/trainer.h"
#include "support/files.h"
#include "support/log_capture.h"
#include "support/tensors.h"

namespace mezzo::test {
namespace {

using testing::ElementsAre;

class Mpi : public testing::Environment {
 public:
  void SetUp() override {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  }
  void TearDown() override { MPI_Finalize(); }
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): GoogleTest's way to set up a program.
const auto* const kMpi = testing::AddGlobalTestEnvironment(new Mpi);

// Counts the sums of gradients, which are the fp32 ones.
class Counting final : public Communicator {
 public:
  int rank() const override { return mpi_.rank(); }
  int size() const override { return mpi_.size(); }
  std::unique_ptr<Pending> start_sum(const at::Tensor& values) override {
    if (values.scalar_type() == at::kFloat) ++buckets;
    return mpi_.start_sum(values);
  }
  void broadcast(const at::Tensor& values, int root) override { mpi_.broadcast(values, root); }

  int buckets = 0;

 private:
  MpiCommunicator mpi_{MPI_COMM_WORLD};
};

TEST(MpiCommunicatorTest, AFailureOfMpiThrows) {
  MpiCommunicator processes(MPI_COMM_WORLD);
  EXPECT_THAT([&] { processes.broadcast(torch::ones({2}), processes.size()); },
              testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("MPI failed")));
}

TEST(MpiCommunicatorTest, RefusesAThreadThatMpiDoesNotAllow) {
  int level = 0;
  MPI_Query_thread(&level);
  if (level != MPI_THREAD_FUNNELED) GTEST_SKIP() << "this MPI grants more than it was asked for";
  MpiCommunicator processes(MPI_COMM_WORLD);
  const std::jthread other([&] {
    EXPECT_THAT([&] { processes.broadcast(torch::ones({2}), 0); },
                rejects("MPI_THREAD_SERIALIZED"));
  });
}

std::shared_ptr<Encoder> small_bert() {
  torch::manual_seed(0);
  return make_bert({.vocab_size = 40,
                    .hidden_size = 16,
                    .num_hidden_layers = 2,
                    .num_attention_heads = 2,
                    .intermediate_size = 24,
                    .hidden_dropout_prob = 0,
                    .attention_probs_dropout_prob = 0,
                    .initializer_range = 0.2});
}

Batch texts(int32_t count, int32_t salt) {
  std::vector<Encoding> all(count);
  for (int32_t i = 0; i < count; ++i) {
    for (int32_t j = 0; j < 3 + i % 4; ++j) all[i].ids.push_back(5 + (7 * i + j * j + salt) % 31);
  }
  return Batch::pack(all);
}

at::Tensor weights_of(const torch::nn::Module& module) {
  return torch::nn::utils::parameters_to_vector(module.parameters()).detach();
}

class Together : public testing::Test {
 public:
  // With SGD at rate 1, a step's change of the weights is its gradient.
  MixedPrecisionOptions options(Precision precision = Precision::fp32) const {
    return {.precision = precision,
            .optimizer = SGD{.lr = 1},
            .loss_scaler = {.initial_scale = 256},
            .communicator = communicator};
  }

  void expect_same_everywhere(const at::Tensor& x) const {
    const at::Tensor all = processes.gather(x.unsqueeze(0));
    EXPECT_TRUE(all.equal(x.expand_as(all)));
  }

  // `run` adds the gradients of one step, given the processes that share it.
  template <class Model, class Run>
  void expect_the_step_of_one(Precision precision, const std::function<Model()>& make,
                              const Run& run) const {
    std::vector<StepResult> results;
    std::vector<at::Tensor> changes;
    for (const Processes& team : {Processes(), processes}) {
      Model model = make();
      const at::Tensor before = weights_of(model);
      MixedPrecisionOptions chosen = options(precision);
      chosen.communicator = team.communicator();
      MixedPrecision amp(model, chosen);
      run(model, amp, team);
      results.push_back(amp.step());
      changes.push_back(weights_of(model) - before);
    }
    const double limit = tolerance(precision, 64);
    EXPECT_TRUE(results[1].applied);
    EXPECT_NEAR(results[1].loss.value_or(0) / results[0].loss.value_or(0), 1, limit);
    EXPECT_NEAR(results[1].grad_norm.value_or(0) / results[0].grad_norm.value_or(0), 1, limit);
    EXPECT_LT(relative_error(changes[1], changes[0]), limit);
    expect_same_everywhere(changes[1]);
  }

  std::shared_ptr<Counting> communicator = std::make_shared<Counting>();
  Processes processes{communicator};
  int rank = processes.rank();
  int size = processes.size();
};

// Sequences differ in their numbers of labels. Of the last batch, some processes get nothing.
TEST_F(Together, GradientsAreThoseOfOneProcessOnTheJointBatch) {
  for (const Precision precision : {Precision::fp32, Precision::fp16, Precision::bf16}) {
    for (const bool overlap : {false, true}) {
      const auto run = [&](MaskedLanguageModel& model, MixedPrecision& amp, const Processes& team) {
        set_gradient_checkpointing(model, overlap);
        for (const int32_t count : {7, 1}) {
          const Processes::Share share = team.share_of(count);
          Batch own = texts(count, count).sequences(share.begin, share.size);
          own.labels = own.input_ids.masked_fill(own.input_ids.remainder(3).eq(0), -100);
          amp.backward([&] { return share.size > 0 ? model.loss(own) : Loss{.count = 0}; },
                       {.last = overlap && count == 1});
        }
      };
      expect_the_step_of_one<MaskedLanguageModel>(
          precision, [] { return MaskedLanguageModel(small_bert()); }, run);
    }
  }
}

// Mean pooling also leaves the pooler unused. One query leaves some processes without any.
TEST_F(Together, NegativesAreSharedAcrossProcesses) {
  for (const int32_t queries : {4, 1}) {
    RetrievalBatch batch{texts(queries, 0), texts(4, 11), torch::arange(queries),
                         torch::zeros({queries, 4}, at::kBool)};
    batch.relevant[0][3] = true;
    for (const auto cache : {std::optional<GradientCache>(), std::optional(GradientCache{1, 1})}) {
      expect_the_step_of_one<Retriever>(
          Precision::fp32, [] { return Retriever(small_bert(), {Pooling::mean, true, 0.1}); },
          [&](Retriever& model, MixedPrecision& amp, const Processes& team) {
            amp.backward([&] { return model.loss(batch, cache, team.communicator()); },
                         {.last = true});
          });
    }
  }
}

TEST_F(Together, LossesAreWeightedByTheLabelsOfAll) {
  Weights module;
  MixedPrecision amp(module, options());
  // One label of loss 4 on rank 0, nine of loss 1 on rank 1, and none elsewhere.
  const auto mean = rank == 0 ? 4.0F : 1.0F;
  const int64_t count = std::array{1, 9, 0}.at(rank);
  amp.backward([&] { return Loss{(module.loss({mean, 0}) + mean) * count, count}; });
  EXPECT_NEAR(amp.step().loss.value_or(0), 1.3, 1e-7);
  EXPECT_THAT(values(module.w), ElementsAre(testing::FloatEq(-1.3F), 0));

  amp.backward([] { return Loss{.count = 0}; });
  EXPECT_EQ(amp.step().skip_reason, SkipReason::no_labels);
}

TEST_F(Together, AllSkipWhenOnlyOneOverflows) {
  Weights module;
  MixedPrecision amp(module, options(Precision::fp16));
  const StepResult step =
      train_step(amp, [&] { return rank == 1 ? module.overflowing_loss() : module.loss({1, 1}); });
  EXPECT_EQ(step.skip_reason, SkipReason::overflow);
  EXPECT_EQ(step.overflow_in, "w");
  EXPECT_EQ(amp.loss_scale(), 128);
  EXPECT_THAT(values(module.w), ElementsAre(0, 0));

  EXPECT_TRUE(train_step(amp, [&] { return module.loss({2, 0}); }).applied);
  EXPECT_THAT(values(module.w), ElementsAre(-2, 0));
}

TEST_F(Together, AllLearnWhereOneProcessFailed) {
  torch::nn::Module module;
  Linear layer = module.register_module("first", Linear(2, 2));
  MixedPrecisionOptions plain = options(Precision::fp16);
  plain.range_scaling = false;
  MixedPrecision amp(module, plain);
  const auto step = [&] {
    return train_step(amp, [&] { return layer(torch::full({1, 2}, rank == 1 ? 1e6 : 1.0)).sum(); });
  };
  for (int i = 0; i < 7; ++i) EXPECT_EQ(step().skip_reason, SkipReason::non_finite_loss);
  EXPECT_THAT(step, throws<NumericalError>("On rank 1", "'first'", "range scaling"));
}

TEST_F(Together, AWeightThatOneProcessUsesIsUpdatedAndOneThatNoneUsesIsNot) {
  torch::nn::Module module;
  const at::Tensor all = module.register_parameter("all", torch::ones({1}));
  const at::Tensor one = module.register_parameter("one", torch::ones({1}));
  const at::Tensor none = module.register_parameter("none", torch::ones({1}));
  MixedPrecisionOptions decaying = options();
  decaying.optimizer = SGD{.lr = 1, .weight_decay = 0.5};
  MixedPrecision amp(module, decaying);
  amp.backward([&] { return (rank == 1 ? all + one * size : all).sum(); }, {.last = true});
  amp.step();
  EXPECT_THAT(values(weights_of(module)), ElementsAre(-0.5, -0.5, 1));
}

TEST_F(Together, BucketsLeaveOnceAStepAndWhileBackwardStillRuns) {
  constexpr int64_t kOverHalfABucket = 3'100'000;
  torch::nn::Module module;
  const at::Tensor early = module.register_parameter("early", torch::zeros({kOverHalfABucket}));
  const at::Tensor late = module.register_parameter("late", torch::zeros({kOverHalfABucket}));
  module.register_parameter("unused", torch::zeros({1}));
  MixedPrecision amp(module, options());

  int sent_midway = -1;
  const auto forward = [&] {
    const at::Tensor hidden = early.sum();
    hidden.register_hook([&](const at::Tensor& /*grad*/) { sent_midway = communicator->buckets; });
    return (hidden + late.sum()) * (2 * rank + 1);
  };
  amp.backward(forward);
  EXPECT_EQ(communicator->buckets, 0);
  amp.backward(forward, {.last = true});
  EXPECT_EQ(sent_midway, 1);
  EXPECT_THAT([&] { amp.backward(forward); }, throws<InputError>("after the last"));
  amp.step();
  EXPECT_EQ(communicator->buckets, 2);
  // The mean of the first n odd numbers is n.
  EXPECT_TRUE(torch::cat({early, late}).eq(-size).all().item<bool>());
}

TEST_F(Together, EveryProcessStartsFromTheFirstOnesModule) {
  Weights module(torch::full({2, 3}, rank + 1.0).t());
  const at::Tensor counter = module.register_buffer("counter", torch::tensor({rank + 5}));
  const MixedPrecision amp(module, options());
  EXPECT_THAT(values(module.w), testing::Each(1));
  EXPECT_EQ(counter.item<int64_t>(), 5);

  Weights other(torch::zeros({rank == 1 ? 3 : 2}));
  EXPECT_THAT([&] { MixedPrecision(other, options()); },
              throws<InputError>("rank 1 has 'w', Float [3] where rank 0 has 'w', Float [2]"));
}

TEST_F(Together, AUsersOwnGroupsTrainApart) {
  MPI_Comm group = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &group);
  MixedPrecisionOptions chosen = options();
  chosen.communicator = std::make_shared<MpiCommunicator>(group);
  MPI_Comm_free(&group);
  Weights module;
  MixedPrecision amp(module, chosen);
  train_step(amp, [&] { return module.loss({std::array{2.0F, 7.0F, 4.0F}.at(rank), 0}); });
  EXPECT_EQ(values(module.w)[0], rank == 1 ? -7 : -size);
}

TEST_F(Together, GatherKeepsTheOrderOfUnevenShares) {
  const std::vector<std::string> all{"", std::string("a\0b", 3), "c", "", "de"};
  for (const int64_t count : {0, 1, 5}) {
    const auto [begin, own] = processes.share_of(count);
    EXPECT_EQ(processes.gather(std::vector(all.begin() + begin, all.begin() + begin + own)),
              std::vector(all.begin(), all.begin() + count));
  }
}

// Only rank 0 sees the folder. The last rank has no validation batch, and asks to stop.
TEST(TrainerInProcesses, EndsAsOneProcessOnTheJointBatches) {
  const auto communicator = std::make_shared<MpiCommunicator>(MPI_COMM_WORLD);
  const LogCapture log;
  const auto fit = [&](bool together) {
    const TempDir folder;
    torch::manual_seed(0);
    Linear layer(1, 1);
    const auto read = [](Rows rows) {
      return torch::tensor(std::vector(rows.begin(), rows.end())).unsqueeze(1) / 10.0;
    };
    const auto loss = [&](const at::Tensor& x) {
      return Loss{(layer(x) - x).square().sum(), x.size(0)};
    };
    const auto score = [&](const at::Tensor& x) {
      return Scores{loss(x), {{"x", x.mean().item<double>()}}};
    };
    const bool asks = !together || communicator->rank() == communicator->size() - 1;
    Trainer trainer(make_task<at::Tensor>(layer.ptr(), {{25, read}, {3, read}, loss, score}),
                    {.output_dir = folder.path(),
                     .precision = Precision::fp32,
                     .optimizer = SGD{.lr = 0.05},
                     .per_device_train_batch_size = together ? 6 / communicator->size() : 6,
                     .eval_strategy = Strategy::steps,
                     .eval_steps = 2,
                     .load_best_model_at_end = true,
                     .greater_is_better = true,
                     .communicator = together ? communicator : nullptr},
                    {.on_step = [&](int64_t step, const StepResult&) {
                      if (asks && step == 7) trainer.stop();
                    }});
    const TrainingResult result = trainer.fit();
    const Metrics metrics = result.evaluation.value_or(Evaluation{}).metrics;
    return std::vector<double>{static_cast<double>(result.applied_steps), metrics.at("loss"),
                               metrics.at("x"), layer->weight.item<double>()};
  };
  const std::vector<double> alone = fit(false);
  EXPECT_EQ(alone[0], 7);
  EXPECT_THAT(fit(true), testing::Pointwise(testing::DoubleNear(1e-6), alone));
}

}  // namespace
}  // namespace mezzo::test
