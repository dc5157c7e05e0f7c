// The command under mpirun, against one process with the joint batch size.

#include <gmock/gmock.h>

#include <chrono>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <format>
#include <string>
#include <thread>

#include "cli/process.h"

namespace mezzo::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

// fp32 sums in another order, over a few steps.
constexpr double kReordered = 1e-4;

// Each process leaves its id in pid-RANK.
std::string launcher(int processes) {
  return std::format(
      R"('{}' -n {} sh -c 'echo $$ > pid-${{OMPI_COMM_WORLD_RANK:-$PMI_RANK}}; exec "$0" "$@"')",
      MEZZO_MPIEXEC, processes);
}

void expect_near(const json& actual, const json& expected) {
  const json flat = actual.flatten();
  const json wanted = expected.flatten();
  ASSERT_EQ(flat.size(), wanted.size()) << actual << "\n" << expected;
  for (const auto& [key, value] : wanted.items()) {
    if (key.ends_with("/seconds")) continue;
    if (value.is_number_float()) {
      const auto number = value.get<double>();
      EXPECT_NEAR(flat.at(key).get<double>(), number, kReordered * (1 + std::abs(number))) << key;
    } else {
      EXPECT_EQ(flat.at(key), value) << key;
    }
  }
}

class Launched : public Workspace {
 protected:
  Outcome launch(int processes, const std::string& line) const {
    Outcome outcome = run(line, launcher(processes));
    EXPECT_EQ(outcome.status, 0) << line << "\n" << outcome.err;
    return outcome;
  }

  // Batches of 6, as 1 x 6 and as `processes` equal parts.
  Outcome expect_the_run_of_one(int processes, const std::string& job) const {
    const std::string line =
        kTrain + job +
        " --fp32 --optim sgd --learning_rate 0.05 --num_train_epochs 2 --logging_steps 1"
        " --per_device_eval_batch_size 2 --per_device_train_batch_size ";
    const Outcome alone = succeed(line + "6 --output_dir alone");
    Outcome together = launch(processes, line + std::to_string(6 / processes));
    expect_near(json_lines(read("out/metrics.jsonl")), json_lines(read("alone/metrics.jsonl")));
    expect_near(json::parse(together.out), json::parse(alone.out));
    return together;
  }

  // Starts a run that never ends, and returns once it has taken a step.
  pid_t start_endless() const {
    const pid_t job =
        start(std::string(kTrain) + "--max_steps 100000 --logging_steps 1 --save_strategy no",
              launcher(2));
    for (int i = 0; i < 6000 && (!has("out/metrics.jsonl") || read("out/metrics.jsonl").empty());
         ++i) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    return job;
  }

  pid_t second_process() const { return std::stoi(read("pid-1")); }
};

// The last of 25 rows is a batch of its own, and the 5 validation rows make 3 batches.
TEST_F(Launched, UnevenSharesGiveTheRunOfOneProcess) {
  const Outcome outcome = expect_the_run_of_one(
      2,
      "--max_train_samples 25 --gradient_accumulation_steps 2 --validation_file dev.csv "
      "--max_eval_samples 5 --eval_strategy epoch --load_best_model_at_end --save_total_limit 1");
  EXPECT_EQ(json::parse(outcome.out)["eval_samples"], 5);
  EXPECT_THAT(outcome.err, HasSubstr("in each of 2 processes"));
  EXPECT_EQ(outcome.err.find("training for"), outcome.err.rfind("training for"));
  expect_near(json_lines(read("out/eval_metrics.jsonl")),
              json_lines(read("alone/eval_metrics.jsonl")));

  const std::string predict = "predict --fp32 --test_file dev.csv --model_name_or_path ";
  expect_near(json_lines(launch(3, predict + "out").out),
              json_lines(succeed(predict + "alone").out));
}

TEST_F(Launched, Tagging) {
  std::string sentences;
  for (int i = 0; i < 7; ++i) {
    for (int j = 0; j <= i; ++j) sentences += (i + j) % 3 == 0 ? "x B-LOC\n" : "ab O\n";
    sentences += '\n';
  }
  write("tags.conll", sentences);
  expect_the_run_of_one(
      3, "--task ner --train_file tags.conll --validation_file tags.conll --max_seq_length 8");
}

TEST_F(Launched, MaskedLanguageModel) {
  expect_the_run_of_one(2,
                        "--task mlm --line_by_line --text_column_name text --mlm_probability 0.4 "
                        "--max_train_samples 13 --validation_file dev.csv");
}

TEST_F(Launched, Generation) {
  use_model("t5_gated");
  write("pairs.csv", "source,target\nthe dog,a dog is\nis a,the\na a a,is the dog a\ndog,dog\n");
  expect_the_run_of_one(
      3, "--task seq2seq --train_file pairs.csv --validation_file pairs.csv --max_target_length 6");
}

TEST_F(Launched, RetrievalWithSharedNegatives) {
  write("pairs.csv", "query,passage\na,z y\nb,y\nc,x x w\nd,w\ne,v\nf,z y\ng,t s\n");
  expect_the_run_of_one(2,
                        "--task retrieval --train_file pairs.csv --validation_file pairs.csv "
                        "--pooling mean --normalize --temperature 0.2 --grad_cache");
}

TEST_F(Launched, AResumeIsExactWithTheSameProcesses) {
  set_config("hidden_dropout_prob", 0.1);
  const std::string line = std::string(kTrain) + "--fp16 --max_steps 6 --save_steps 3 ";
  const std::string resume = "--output_dir resumed --resume_from_checkpoint out/checkpoint-3";
  launch(2, line);
  launch(2, line + resume);
  EXPECT_TRUE(read("resumed/model.safetensors") == read("out/model.safetensors"));
  EXPECT_THAT(run(line + resume).err, HasSubstr("processes was 2 and is now 1"));
}

TEST_F(Launched, OtherProcessesResumeWithTheSameRecordsInAStep) {
  const std::string line = std::string(kTrain) +
                           "--fp32 --optim sgd --learning_rate 0.05 --max_steps 6 --save_steps 3 "
                           "--logging_steps 1 --per_device_train_batch_size ";
  const std::string resume = " --resume_from_checkpoint out/checkpoint-3 --output_dir ";
  launch(2, line + "3");
  launch(3, line + "2" + resume + "three");
  succeed(line + "3 --gradient_accumulation_steps 2" + resume + "one");
  for (const char* metrics : {"three/metrics.jsonl", "one/metrics.jsonl"}) {
    expect_near(json_lines(read(metrics)), json_lines(read("out/metrics.jsonl")));
  }
}

TEST_F(Launched, AFailureEndsTheJobWithItsStatus) {
  const Outcome bad_input = run(std::string(kTrain) + "--train_file absent.csv", launcher(2));
  EXPECT_EQ(bad_input.status, 2) << bad_input.err;
  EXPECT_THAT(bad_input.err, HasSubstr("absent.csv"));

  const std::string layer = "bert.encoder.layer.1.output.dense";
  fill_weight(layer + ".weight", 1e6F);
  const Outcome overflow = run(std::string(kTrain) + "--fp16 --range_scaling False", launcher(2));
  EXPECT_EQ(overflow.status, 3) << overflow.err;
  EXPECT_THAT(overflow.err, HasSubstr(layer));
  EXPECT_THAT(read("out/report.html"), HasSubstr(layer));
}

TEST_F(Launched, ProcessesTakeAHubModelFromOneCommit) {
  const auto cache_at = [&](int rank, const std::string& commit) {
    const std::string model = std::format("cache-{}/models--a--b/", rank);
    write(model + "refs/main", commit);
    std::filesystem::create_directories(path() / model / "snapshots");
    std::filesystem::copy(path() / "model", path() / model / "snapshots" / commit);
  };
  const auto predict = [&] {
    return run("predict --model_name_or_path a/b --test_file dev.csv",
               std::format(R"('{}' -n 2 sh -c 'exec "$0" "$@" --cache_dir cache-{}')",
                           MEZZO_MPIEXEC, "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"));
  };
  const std::string old_commit(40, '1');
  const std::string new_commit(40, '2');
  cache_at(0, new_commit);
  cache_at(1, old_commit);
  const Outcome apart = predict();
  EXPECT_EQ(apart.status, 2);
  EXPECT_THAT(apart.err, HasSubstr("but rank 1 from commit " + old_commit));

  cache_at(1, new_commit);
  EXPECT_EQ(json_lines(predict().out).size(), kDevRows);
}

TEST_F(Launched, AProcessThatDiesEndsTheJob) {
  const pid_t job = start_endless();
  kill(second_process(), SIGKILL);
  EXPECT_NE(wait(job).status, 0);
  EXPECT_FALSE(has("out/model.safetensors"));
}

TEST_F(Launched, ASignalToAnyProcessSavesACheckpoint) {
  const pid_t job = start_endless();
  kill(second_process(), SIGTERM);
  const Outcome outcome = wait(job);
  EXPECT_EQ(outcome.status, 128 + SIGTERM) << outcome.err;
  const auto step = json_lines(read("out/metrics.jsonl")).back()["step"].get<int64_t>();
  EXPECT_TRUE(has(std::format("out/checkpoint-{}/model.safetensors", step)));
}

TEST_F(Launched, SoDoesSigusr1ToTheLauncher) {
  const pid_t job = start_endless();
  kill(job, SIGUSR1);
  const Outcome outcome = wait(job);
  EXPECT_THAT(outcome.err, HasSubstr("The run so far is in out/checkpoint-"));
}

}  // namespace
}  // namespace mezzo::test
