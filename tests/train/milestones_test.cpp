#include "train/loop/milestones.h"

#include <gmock/gmock.h>

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "io/files/file.h"
#include "mezzo/core/errors.h"
#include "support/files.h"
#include "support/log_capture.h"
#include "train/folders.h"

namespace mezzo::train {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

// A run with 3 steps an epoch. Its model's weights are the number of its step.
class ScriptedRun : public testing::Test {
 public:
  // `losses` has the validation loss after each step.
  void run(TrainerOptions options, const std::vector<double>& losses) {
    options.output_dir = folder.path();
    options.max_steps = std::ssize(losses);
    const auto evaluate = [&] {
      evaluated.push_back(step);
      return json{{"eval_loss", losses[step - 1]}};
    };
    const auto save = [&](const fs::path& path) {
      io::write_file(path / "model.safetensors", std::to_string(step));
    };
    OutputFolder output(folder.path(), false);
    output.claim("run");
    output.open();
    Milestones milestones(options, make_plan(options, 3), {evaluate, save}, &output,
                          {{"eval_loss", 0.0}});
    while (step < options.max_steps && !milestones.out_of_patience()) {
      ++step;
      milestones.reach({.step = step, .ends_epoch = step % 3 == 0});
      milestones.reach({.step = step});  // A skipped step.
    }
    milestones.reach({.step = step, .ends_run = true});
    results = milestones.save_model(step);
    milestones.save_last_checkpoint(step);
    summary = milestones.summary();
    remark = milestones.remark_on_model(step);
  }

  std::string weights() const { return test::read_file(folder.path() / "model.safetensors"); }
  std::vector<std::string> checkpoints() const { return folders_in(folder.path()); }

  test::TempDir folder;
  test::LogCapture log;
  int64_t step = 0;
  std::vector<int64_t> evaluated;
  json results;
  json summary;
  std::string remark;
};

TEST_F(ScriptedRun, ByDefaultOnlySavesTheLastStep) {
  run({}, {1, 1, 1, 1});
  EXPECT_THAT(evaluated, IsEmpty());
  EXPECT_THAT(checkpoints(), ElementsAre("checkpoint-4"));
  EXPECT_TRUE(results.is_null());
}

TEST_F(ScriptedRun, StepsAndEpochsBothIncludeTheEnd) {
  run({.eval_strategy = Strategy::steps, .eval_steps = 2, .save_strategy = Strategy::epoch},
      {7, 6, 5, 4, 3, 2, 9});
  EXPECT_THAT(evaluated, ElementsAre(2, 4, 6, 7));
  EXPECT_THAT(checkpoints(), ElementsAre("checkpoint-3", "checkpoint-6", "checkpoint-7"));
  EXPECT_EQ(weights(), "7");
  EXPECT_EQ(results["eval_loss"], 9);
  EXPECT_THAT(summary, IsEmpty());
}

TEST_F(ScriptedRun, TheLimitSparesTheBestAndTheLatest) {
  run({.eval_strategy = Strategy::steps,
       .eval_steps = 1,
       .save_steps = 1,
       .save_total_limit = 1,
       .load_best_model_at_end = true},
      {3, 1, 2, 1, 4});
  EXPECT_THAT(checkpoints(), ElementsAre("checkpoint-2", "checkpoint-5"));
  EXPECT_EQ(weights(), "2");
  EXPECT_EQ(results["eval_loss"], 1);
  EXPECT_EQ(summary, json({{"best_step", 2}, {"best_metric", 1}}));
}

TEST_F(ScriptedRun, TheBestIsSavedEvenBetweenCheckpoints) {
  run({.eval_strategy = Strategy::epoch, .load_best_model_at_end = true}, {0, 0, 1, 0, 0, 2, 3});
  EXPECT_THAT(checkpoints(), ElementsAre("checkpoint-3", "checkpoint-7"));
  EXPECT_EQ(weights(), "3");
}

TEST_F(ScriptedRun, TheBestStrategySavesEachImprovement) {
  run({.eval_strategy = Strategy::steps, .eval_steps = 1, .save_strategy = Strategy::best},
      {3, 4, 2, 5});
  EXPECT_THAT(checkpoints(), ElementsAre("checkpoint-1", "checkpoint-3"));
  EXPECT_EQ(weights(), "4");
}

TEST_F(ScriptedRun, PatienceCountsEvaluationsSinceTheBest) {
  run({.eval_strategy = Strategy::steps, .eval_steps = 1, .early_stopping_patience = 2},
      {5, 6, 4, 4, NAN, 1, 1});
  EXPECT_THAT(evaluated, ElementsAre(1, 2, 3, 4, 5));
  EXPECT_THAT(log.text(), HasSubstr("step 5: eval_loss undefined"));
  EXPECT_THAT(remark, HasSubstr("would have kept the best, of step 3"));
  EXPECT_THAT(test::read_file(folder.path() / "eval_metrics.jsonl"),
              testing::EndsWith(R"({"step":5,"epoch":0.0,"eval_loss":null})"
                                "\n"));
}

TEST_F(ScriptedRun, AnUndefinedMetricKeepsTheLastModel) {
  run({.eval_strategy = Strategy::epoch, .load_best_model_at_end = true}, {0, 0, NAN, NAN});
  EXPECT_EQ(weights(), "4");
  EXPECT_THAT(remark, HasSubstr("never defined"));
}

TEST(BestMetric, KnowsWhichWayEachMetricImproves) {
  const auto prefers_greater = [](const std::string& metric, std::optional<bool> flag = {}) {
    const auto all = [](double value) {
      return json{{"eval_loss", value},
                  {"eval_mse", value},
                  {"eval_perplexity", value},
                  {"eval_f1", value}};
    };
    BestMetric best({.metric_for_best_model = metric, .greater_is_better = flag}, all(0));
    EXPECT_TRUE(best.add(all(1)));
    return best.add(all(2));
  };
  for (const char* metric : {"", "loss", "eval_loss", "mse", "perplexity"}) {
    EXPECT_FALSE(prefers_greater(metric)) << metric;
  }
  EXPECT_TRUE(prefers_greater("f1"));
  EXPECT_TRUE(prefers_greater("eval_f1"));
  EXPECT_FALSE(prefers_greater("f1", false));
  EXPECT_TRUE(prefers_greater("loss", true));
  EXPECT_THAT([&] { prefers_greater("bleu"); },
              ThrowsMessage<InputError>(HasSubstr("one of f1, loss, mse, perplexity")));
}

}  // namespace
}  // namespace mezzo::train
