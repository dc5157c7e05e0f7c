#include <gmock/gmock.h>

#include <csignal>
#include <fstream>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "mezzo/core/errors.h"
#include "support/files.h"
#include "support/log_capture.h"
#include "train/loop/ending.h"
#include "train/loop/interrupt.h"
#include "train/output/output_folder.h"
#include "train/output/progress.h"

namespace mezzo::train {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Progress, LogsIntervalsOfAppliedStepsAndTheLastPartialOne) {
  const test::TempDir folder;
  const test::LogCapture log;
  const auto path = folder.path() / "metrics.jsonl";
  Progress first(folder.path(), {.schedule = {.total_steps = 5}, .logging_steps = 2});
  first.add({4.0, 9.0, 0.75, 8, 10, 1});
  first.add({std::nullopt, std::nullopt, 0.5, 8, 10, 2, "non_finite_loss"});
  first.copy_steps(folder.path() / "early");
  first.add({100.0, std::nullopt, 0.5, 8, 10, 3, "overflow", "w"});
  first.copy_steps(folder.path() / "saved");
  EXPECT_THAT(test::read_file(folder.path() / "saved"),
              testing::AllOf(testing::StartsWith(test::read_file(folder.path() / "early")),
                             testing::EndsWith(R"("skipped":"overflow","overflow_in":"w"})"
                                               "\n")));

  // The interval goes on across a resume.
  Progress progress(folder.path(), {.schedule = {.total_steps = 5}, .logging_steps = 2});
  progress.replay(folder.path() / "saved");
  progress.add({1.0, 5.0, 0.5, 4, 10, 4});
  progress.add({1.0, 3.0, 0.25, 4, 10, 5});
  progress.flush();
  progress.flush();

  EXPECT_EQ(test::read_file(path),
            R"({"step":2,"loss":2.5,"grad_norm":5.0,"learning_rate":0.5,"loss_scale":4.0,)"
            R"("skipped_steps":2,"tokens":40,"seconds":4.0})"
            "\n"
            R"({"step":3,"loss":1.0,"grad_norm":3.0,"learning_rate":0.25,"loss_scale":4.0,)"
            R"("skipped_steps":2,"tokens":50,"seconds":5.0})"
            "\n");
  EXPECT_EQ(progress.mean_loss(), 2);
  EXPECT_EQ(progress.tokens_per_second(), 10);
  EXPECT_THAT(log.text(), HasSubstr("step 2: loss 2.5"));
}

TEST(Progress, LogsByEpochFromTheFirstStepOrNever) {
  const auto logged_steps = [](const TrainerOptions& options) {
    const test::TempDir folder;
    const test::LogCapture log;
    Progress progress(folder.path(), make_plan(options, 3));
    for (int step = 0; step < 7; ++step) progress.add({.loss = 1, .skipped = step == 1 ? "x" : ""});
    progress.flush();
    std::vector<int64_t> steps;
    std::ifstream lines(folder.path() / "metrics.jsonl");
    for (std::string line; std::getline(lines, line);) {
      steps.push_back(nlohmann::json::parse(line)["step"]);
    }
    return steps;
  };
  EXPECT_THAT(logged_steps({.logging_strategy = Strategy::epoch}), testing::ElementsAre(2, 5, 6));
  EXPECT_THAT(logged_steps({.logging_steps = 3, .logging_first_step = true}),
              testing::ElementsAre(1, 3, 6));
  EXPECT_THAT(logged_steps({.logging_strategy = Strategy::no}), testing::IsEmpty());
}

TEST(Ending, RemarksOnlyOnWhatWentOtherwiseThanPlanned) {
  const auto ending = [](const std::vector<double>& losses, int64_t warmup = 0) {
    return describe_ending({.schedule = {.warmup_steps = warmup, .total_steps = 4}}, losses, "");
  };
  EXPECT_EQ(ending({0.7, 0.9, 0.6, 0.8}, 3).text(), "");
  EXPECT_EQ(ending({0.001, 0.3, 0.2, 0.4}).kind, "as_planned");
  EXPECT_EQ(ending({4e6, 30, 2, 1}).kind, "as_planned");
  EXPECT_EQ(ending({0.7, 200, 30, 0.7}).kind, "loss_rose");
  EXPECT_EQ(ending({0.7, 0.1, 0.1, 5}, 100).kind, "loss_rose");
  EXPECT_THAT(ending({1, 1, 1, 1}, 100).text(), HasSubstr("reached only 3% of"));
}

TEST(OutputFolder, MayBeNewOrHoldOtherFiles) {
  const test::TempDir folder;
  for (const char* name : {"metrics.jsonl", "train.csv", "checkpoint-notes.md"})
    folder.write(name, "");
  EXPECT_NO_THROW(OutputFolder(folder.path(), false).claim("run"));
  EXPECT_NO_THROW(OutputFolder(folder.path() / "a/b/", false).claim("run"));
  EXPECT_FALSE(std::filesystem::exists(folder.path() / "a"));
}

TEST(OutputFolder, GuardsEveryFileThatARunWritesOrRemoves) {
  for (const std::string name :
       {"model.safetensors", "pytorch_model.bin", "checkpoint-3/config.json", "checkpoint-4",
        "mezzo.json", "modules.json", "1_Pooling/config.json", "generation_config.json",
        "vocab.txt", "steps.jsonl", "metrics.jsonl", "eval_metrics.jsonl", "run.json",
        "layers.json", "report.html", "train_results.json", "eval_results.json"}) {
    for (const char* run : {"earlier", "later"}) {
      const test::TempDir folder;
      {
        OutputFolder earlier(folder.path(), false);
        earlier.claim("earlier");
        earlier.open();
      }
      folder.write(name, R"({"step": 1, "run": "mine"})");
      EXPECT_THAT([&] { OutputFolder(folder.path(), false).claim(run); },
                  ThrowsMessage<InputError>(HasSubstr(name.substr(0, name.find('/')))));
      EXPECT_NO_THROW(OutputFolder(folder.path(), true).claim(run));
    }
  }
}

TEST(OutputFolder, GuardsItsWorkingFoldersWhereNoRunHasBeen) {
  for (const std::string name :
       {"tmp-checkpoint-new", "tmp-checkpoint-old", "tmp-checkpoint-whole"}) {
    const test::TempDir folder;
    folder.write(name + "/notes.md", "mine");
    EXPECT_THAT([&] { OutputFolder(folder.path(), false).claim("first"); },
                ThrowsMessage<InputError>(HasSubstr(name)));
  }
}

TEST(OutputFolder, GoesToWhicheverOfTwoRunsOpensItFirst) {
  const test::TempDir folder;
  OutputFolder first(folder.path() / "new", false);
  OutputFolder second(folder.path() / "new", true);
  first.open();
  EXPECT_THAT([&] { second.open(); }, ThrowsMessage<InputError>(HasSubstr("another run")));
  folder.write("new/config.json", "put there during the run");
  EXPECT_THAT([&] { first.check(); }, ThrowsMessage<InputError>(HasSubstr("config.json")));
}

TEST(OutputFolder, CannotLieInAFile) {
  const test::TempDir folder;
  const auto file = folder.write("notes", "");
  EXPECT_THAT([&] { return OutputFolder(file / "out", true); },
              ThrowsMessage<InputError>(HasSubstr("notes is not a folder")));
}

TEST(InterruptGuard, NotesRepeatedSignalsAndStartsAfresh) {
  for (const int signal : {SIGINT, SIGTERM}) {
    const InterruptGuard guard;
    EXPECT_EQ(InterruptGuard::pending(), 0);
    std::raise(signal);
    std::raise(signal);
    EXPECT_EQ(InterruptGuard::pending(), signal);
  }
}

}  // namespace
}  // namespace mezzo::train
