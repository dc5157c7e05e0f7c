#include <gmock/gmock.h>

#include <csignal>

#include "mezzo/core/errors.h"
#include "support/files.h"
#include "support/log_capture.h"
#include "train/interrupt.h"
#include "train/output_folder.h"
#include "train/progress.h"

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

TEST(OutputFolder, MayBeNewOrHoldOtherFiles) {
  const test::TempDir folder;
  folder.write("metrics.jsonl", "");
  EXPECT_NO_THROW(check_output_folder(folder.path(), false));
  EXPECT_NO_THROW(check_output_folder(folder.path() / "a/b/", false));
  EXPECT_FALSE(std::filesystem::exists(folder.path() / "a"));
}

TEST(OutputFolder, GuardsModelsAndCheckpoints) {
  for (const char* name : {"model.safetensors", "pytorch_model.bin", "checkpoint-3/config.json"}) {
    const test::TempDir folder;
    folder.write(name, "");
    EXPECT_THAT([&] { check_output_folder(folder.path(), false); },
                ThrowsMessage<InputError>(HasSubstr("--overwrite_output_dir")));
    EXPECT_NO_THROW(check_output_folder(folder.path(), true));
  }
}

TEST(OutputFolder, CannotLieInAFile) {
  const test::TempDir folder;
  const auto file = folder.write("notes", "");
  EXPECT_THAT([&] { check_output_folder(file / "out", true); },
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
