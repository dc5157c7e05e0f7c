#include <gmock/gmock.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <format>
#include <random>
#include <string>
#include <thread>

#include "cli/process.h"
#include "support/jobs.h"

namespace mezzo::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;

constexpr const char* kLatest = " --resume_from_checkpoint True";

class Resume : public Workspace {
 protected:
  Resume() { turn_dropout_on(); }

  void turn_dropout_on() const {
    for (const char* key : {"hidden_dropout_prob", "attention_probs_dropout_prob", "hidden_dropout",
                            "attention_dropout", "dropout_rate"}) {
      set_config(key, 0.1);
    }
  }

  std::vector<nlohmann::json> untimed(const std::string& file) const {
    std::vector<nlohmann::json> lines = json_lines(read(file));
    for (nlohmann::json& line : lines) line.erase("seconds");
    return lines;
  }

  // Everything in `out` but the times is as in `whole`.
  void expect_the_unbroken_run() const {
    for (const std::string file : {"/model.safetensors", "/config.json", "/mezzo.json",
                                   "/eval_results.json", "/eval_metrics.jsonl"}) {
      ASSERT_EQ(has("out" + file), has("whole" + file)) << file;
      EXPECT_TRUE(!has("out" + file) || read("out" + file) == read("whole" + file)) << file;
    }
    EXPECT_EQ(untimed("out/steps.jsonl"), untimed("whole/steps.jsonl"));
    EXPECT_EQ(untimed("out/metrics.jsonl"), untimed("whole/metrics.jsonl"));
    EXPECT_EQ(read_json("out/train_results.json")["train_loss"],
              read_json("whole/train_results.json")["train_loss"]);
  }

  void resume_from(int64_t step, const std::string& flags) const {
    train(flags + " --output_dir whole");
    train(std::format("{} --resume_from_checkpoint whole/checkpoint-{}", flags, step));
    expect_the_unbroken_run();
  }

  void expect_refusal(const std::string& flags,
                      const testing::Matcher<std::string>& message) const {
    const std::string before = read("out/steps.jsonl");
    const Outcome outcome = run(kTrain + flags);
    EXPECT_EQ(outcome.status, 2) << flags;
    EXPECT_THAT(outcome.err, message);
    EXPECT_EQ(read("out/steps.jsonl"), before) << flags;
  }

  pid_t start_afresh(const std::string& flags) const {
    fs::remove(path() / "stderr");
    return start(kTrain + flags);
  }
};

class ResumeEachTask : public Resume, public testing::WithParamInterface<Job> {};

TEST_P(ResumeEachTask, IsTheUnbrokenRun) {
  const Job& job = GetParam();
  use_model(job.model);
  turn_dropout_on();
  write(job.file, job.content);
  resume_from(3, std::format("{0} --train_file {1} --validation_file {1} --fp16 --max_steps 7 "
                             "--per_device_train_batch_size 2 --learning_rate 1e-2 --save_steps 3 "
                             "--warmup_steps 4 --logging_steps 2 --weight_decay 0.1",
                             job.flags, job.file));
}

INSTANTIATE_TEST_SUITE_P(, ResumeEachTask, testing::ValuesIn(jobs()),
                         testing::PrintToStringParamName());

TEST_F(Resume, AModelFromScratchWithAdafactorAndAccumulation) {
  for (const char* file : {"model.safetensors", "expected.safetensors"})
    fs::remove(path() / "model" / file);
  resume_from(2,
              "--task mlm --text_column_name text --max_seq_length 16 --config_name model --bf16 "
              "--optim adafactor --gradient_accumulation_steps 2 --per_device_train_batch_size 3 "
              "--num_train_epochs 2 --save_steps 2 --threads 2");
}

TEST_F(Resume, KeepsTheLoweredLossScaleAndThePlaceInTheData) {
  write("train.csv", "text,label\na,100\nb c,-300\nd,200\ne f,900\ng,400\n");
  resume_from(2,
              "--task regression --fp16 --range_scaling False --per_device_train_batch_size 2 "
              "--max_steps 8 --save_steps 2");
  EXPECT_THAT(read("whole/checkpoint-2/resume/steps.jsonl"), HasSubstr("overflow"));
}

// Labels that contradict the training file's make every evaluation worse than the last.
TEST_F(Resume, KeepsTheBestModelAndThePatience) {
  write("dev.csv", "text,label\na b c,late\nx y z,early\nd e,late\nv w,early\n");
  const std::string flags =
      "--validation_file dev.csv --learning_rate 3e-3 --max_steps 400 --eval_strategy steps "
      "--eval_steps 10 --save_steps 10 --load_best_model_at_end --early_stopping_patience 3";
  train(flags + " --output_dir whole");
  const auto best = read_json("whole/train_results.json")["best_step"].get<int64_t>();
  ASSERT_EQ(read_json("whole/train_results.json")["applied_steps"], best + 30);
  const std::string resume =
      std::format("{} --resume_from_checkpoint whole/checkpoint-{}", flags, best + 20);
  train(resume);
  expect_the_unbroken_run();

  for (const char* run : {"whole", "out"}) {
    fs::remove_all(path() / run / std::format("checkpoint-{}", best));
  }
  expect_refusal(resume, HasSubstr(std::format("whole/checkpoint-{}, is gone", best)));
}

TEST_F(Resume, AfterKillsAtRandomMoments) {
  const std::string flags =
      "--fp16 --max_steps 60 --save_steps 1 --save_total_limit 1 --logging_steps 7 "
      "--validation_file dev.csv --eval_strategy epoch --load_best_model_at_end";
  train(flags + " --output_dir whole");
  std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed): tests must repeat.
  int killed = 0;
  for (int attempt = 0; attempt < 6; ++attempt) {
    const pid_t process = start_afresh(flags + (attempt > 0 ? kLatest : ""));
    wait_for(process, attempt > 0 ? "resuming from" : "step 7:");
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 60'000));
    kill(process, SIGKILL);
    const Outcome outcome = wait(process);
    ASSERT_LE(outcome.status, 0) << outcome.err;
    killed += outcome.status < 0 ? 1 : 0;
  }
  EXPECT_GT(killed, 0);
  train(flags + kLatest);
  expect_the_unbroken_run();
}

TEST_F(Resume, AfterSigintAndSigterm) {
  const std::string flags =
      "--fp16 --lr_scheduler_type constant --gradient_accumulation_steps 2 --logging_steps 3 "
      "--validation_file dev.csv --eval_strategy steps --eval_steps 1 --save_strategy no ";
  int64_t step = 0;
  for (const int signal : {SIGINT, SIGTERM}) {
    const pid_t process = start_afresh(flags + "--max_steps 100000" + (step > 0 ? kLatest : ""));
    wait_for(process, std::format("step {}: eval", step + 2));
    kill(process, signal);
    const Outcome outcome = wait(process);
    ASSERT_EQ(outcome.status, 128 + signal) << outcome.err;
    step = json_lines(read("out/steps.jsonl")).back()["step"];
    EXPECT_THAT(outcome.err, HasSubstr(std::format("out/checkpoint-{}; add{}", step, kLatest)));
    EXPECT_EQ(read_json("out/run.json")["status"], "interrupted");
    EXPECT_FALSE(has("out/model.safetensors"));
  }
  const std::string to_the_end = std::format("{} --max_steps {}", flags, step + 4);
  EXPECT_THAT(train(to_the_end + kLatest).err, HasSubstr("--max_steps was 100000 and is now"));
  train(to_the_end + " --output_dir whole");
  expect_the_unbroken_run();
}

class FullDisk : public Resume {
 protected:
  static constexpr const char* kFlags = "--max_steps 4 --save_steps 2 --save_total_limit 1 ";

  FullDisk() { train(std::string(kFlags) + "--output_dir whole --save_total_limit 0"); }

  void expect_nothing_lost(const Outcome& outcome, const std::string& cause) const {
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("out/checkpoint-4 was not saved"), HasSubstr(cause),
                                   HasSubstr("out/checkpoint-2 is whole")));
    EXPECT_FALSE(has("out/tmp-checkpoint-new"));
    EXPECT_TRUE(read("out/model.safetensors") == read("whole/model.safetensors"));
    EXPECT_THAT(read("out/report.html"), HasSubstr(cause));
    train(std::string(kFlags) + kLatest);
    expect_the_unbroken_run();
    EXPECT_FALSE(has("out/checkpoint-2"));
  }
};

// `out` is a file system in the command's own namespace, with room for a checkpoint and the model.
TEST_F(FullDisk, SavesTheModelFirstAndKeepsTheLastCheckpoint) {
  fs::create_directory(path() / "out");
  const Outcome outcome =
      run(std::string(kTrain) + kFlags,
          R"(unshare --map-root-user --mount sh -c 'mount -t tmpfs -o size=700k none out || exit; )"
          R"("$0" "$@"; status=$?; cp -r out kept; exit $status')");
  if (!has("kept")) GTEST_SKIP() << "needs a mount namespace of its own";
  fs::rename(path() / "kept", path() / "out");
  expect_nothing_lost(outcome, "No space left on device");
}

TEST_F(FullDisk, SoDoesALimitOnFileSize) {
  fs::create_directory(path() / "out");
  fs::copy(path() / "whole/checkpoint-2", path() / "out/checkpoint-2", fs::copy_options::recursive);
  expect_nothing_lost(run(std::string(kTrain) + kFlags + kLatest, "prlimit --fsize=200000"),
                      "File too large");
}

TEST_F(Resume, NamesOtherDataOrSettings) {
  const std::string flags = "--fp16 --max_steps 2 --validation_file dev.csv --eval_strategy epoch";
  train(flags);
  expect_refusal(flags + kLatest + " --learning_rate 0.01 --max_seq_length 9 --fp16 False --bf16",
                 AllOf(HasSubstr("--learning_rate was 5e-05 and is now 0.01"),
                       HasSubstr("--max_seq_length was 80 and is now 9"),
                       HasSubstr("precision was 'fp16' and is now 'bf16'")));

  write("moved.csv", read("train.csv"));
  for (const char* file : {"train.csv", "dev.csv"}) write(file, read(file) + "a,early\n");
  expect_refusal(flags + kLatest,
                 AllOf(HasSubstr("--train_file 'train.csv' does not hold what it held"),
                       HasSubstr("--validation_file 'dev.csv' does not hold")));
  EXPECT_THAT(
      train(std::string("--fp16 --max_steps 3 --train_file moved.csv --threads 2") + kLatest).err,
      HasSubstr("may now round differently"));
}

TEST_F(Resume, ComparesTheBytesOfAPipe) {
  const std::string flags = "--max_steps 1 --validation_file dev.csv --eval_strategy epoch";
  const auto piping = [&](const std::string& flag, const std::string& file, const char* resume) {
    return run(std::format("{}{} {} /dev/stdin{}", kTrain, flags, flag, resume),
               std::format(R"(sh -c 'cat {} | "$0" "$@"')", file));
  };
  write("train.csv", "text,label\na,early\nz,late\n");
  write("swapped.csv", "text,label\na,late\nz,early\n");
  EXPECT_EQ(piping("--train_file", "train.csv", "").status, 0);
  EXPECT_EQ(piping("--train_file", "train.csv", kLatest).status, 0);
  EXPECT_EQ(piping("--validation_file", "dev.csv", kLatest).status, 0);
  for (const std::string flag : {"--train_file", "--validation_file"}) {
    const Outcome changed = piping(flag, "swapped.csv", kLatest);
    EXPECT_EQ(changed.status, 2);
    EXPECT_THAT(changed.err, HasSubstr(flag + " '/dev/stdin' does not hold what"));
  }
}

TEST_F(Resume, NamesADamagedOrMissingCheckpoint) {
  train("--max_steps 2 --save_steps 1");
  fs::copy(path() / "out/checkpoint-2", path() / "copy", fs::copy_options::recursive);
  const std::string moments = "out/checkpoint-2/resume/optimizer.safetensors";
  std::string bytes = read(moments);
  bytes[bytes.size() / 2] ^= 1;
  write(moments, bytes);
  const std::string resume = "--max_steps 2 --resume_from_checkpoint ";
  expect_refusal(
      resume + "True",
      HasSubstr("out/checkpoint-2 is damaged: resume/optimizer.safetensors has changed"));
  expect_refusal("--max_steps 1 --resume_from_checkpoint copy", HasSubstr("past the end"));
  expect_refusal(resume + "out/checkpoint-3", HasSubstr("no such folder"));
  expect_refusal(resume + "out", HasSubstr("such as out/checkpoint-2"));
  expect_refusal(resume + "True --output_dir empty", HasSubstr("empty holds no checkpoint"));

  train(resume + "copy");
  EXPECT_TRUE(read(moments) == read("copy/resume/optimizer.safetensors"));
  train(resume + "out/checkpoint-1 --save_only_model");
  expect_refusal(resume + "out/checkpoint-2", HasSubstr("--save_only_model"));
}

TEST_F(Resume, TheLatestIsNotOneThatAnOverwrittenRunLeft) {
  train("--max_steps 9 --seed 1");
  train("--max_steps 2 --overwrite_output_dir");
  EXPECT_THAT(train(std::string("--max_steps 3") + kLatest).err,
              HasSubstr("resuming from out/checkpoint-2"));
  train("--max_steps 2 --overwrite_output_dir --save_strategy no");
  expect_refusal(kLatest, HasSubstr("holds no checkpoint of its last run"));
}

TEST_F(Resume, ComparesInheritedSettingsAndTheCorpus) {
  write("pairs.csv", "query,passage\na,z y\nb,y\nc,x w\n");
  write("corpus.csv", "text\nz y\ny\nx w\nv\n");
  const std::string job = "--task retrieval --train_file pairs.csv --max_steps 1 ";
  train(job + "--pooling mean --output_dir first");
  const std::string second =
      job + "--model_name_or_path first --validation_file pairs.csv --eval_strategy epoch ";
  train(second + "--corpus_file corpus.csv");
  expect_refusal(second + "--pooling cls" + kLatest,
                 AllOf(HasSubstr("--pooling was 'mean' and is now 'cls'"),
                       HasSubstr("--corpus_file was 'corpus.csv' and is now not set")));
  train(second + "--corpus_file corpus.csv --pooling mean" + kLatest);
}

// The fixture is never made again. Its README has the command that wrote it.
TEST_F(Resume, ACheckpointOfFormat1) {
  fs::copy(fixture("format_1"), path() / "old", fs::copy_options::recursive);
  train(
      "--model_name_or_path tiny --train_file old/train.csv --validation_file old/train.csv --fp16 "
      "--max_steps 8 --per_device_train_batch_size 2 --learning_rate 0.01 --warmup_steps 2 "
      "--eval_strategy steps --eval_steps 2 --resume_from_checkpoint old/checkpoint-4");
  const auto expected = json_lines(read("old/steps.jsonl"));
  const auto actual = json_lines(read("out/steps.jsonl"));
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    // Other kernels round otherwise: 3 u sqrt(n) for the 80 roundings of a pass and its way back.
    const double allowed = 3 * 0x1p-11 * std::sqrt(80);
    for (const char* key : {"loss", "grad_norm", "learning_rate", "loss_scale", "tokens"}) {
      const double value = expected[i][key];
      EXPECT_NEAR(actual[i][key], value, allowed * value) << key << " of step " << i + 1;
    }
  }
  EXPECT_EQ(json_lines(read("out/eval_metrics.jsonl")).size(), 4);
}

using Precisions = Workspace;

TEST_F(Precisions, AResumedRunKeepsItsCheckpoints) {
  for (const std::string precision : {"int16", "fp16"}) {
    const std::string flags = "--max_steps 4 --save_steps 2 --overwrite_output_dir --";
    train(flags + precision);
    train(flags + "resume_from_checkpoint out/checkpoint-2 --output_dir resumed");
    EXPECT_EQ(read_json("resumed/train_results.json")["precision"], precision);
    EXPECT_TRUE(read("resumed/model.safetensors") == read("out/model.safetensors"));
  }
}

}  // namespace
}  // namespace mezzo::test
