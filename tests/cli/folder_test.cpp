// What a run does to the folder that it is given, and what it says at its end.

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>

#include "cli/process.h"
#include "io/files/folders.h"

namespace mezzo::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kEndless = "--max_steps 100000 --logging_steps 1 --save_strategy no ";

class Folder : public Workspace {
 protected:
  std::map<std::string, size_t> fingerprint() const {
    std::map<std::string, size_t> files;
    for (const std::string& name : io::list_files(path() / "out")) {
      files[name] = std::hash<std::string>()(read("out/" + name));
    }
    return files;
  }

  void expect_untouched(const std::string& flags, const std::string& message) const {
    const auto before = fingerprint();
    const Outcome outcome = run(kTrain + flags);
    EXPECT_EQ(outcome.status, 2) << flags;
    EXPECT_THAT(outcome.err, AllOf(HasSubstr(message), HasSubstr("--overwrite_output_dir")));
    EXPECT_EQ(fingerprint(), before) << flags;
  }

  static std::string last_line(const std::string& text) {
    return text.substr(text.rfind('\n', text.size() - 2) + 1);
  }
};

TEST_F(Folder, TheUsersFilesStay) {
  write("out/steps.jsonl", "{\"step\": \"whisk\"}\n");
  write("out/modules.json", "[]");
  write("out/report.html", "<p>mine</p>");
  expect_untouched("", "modules.json, steps.jsonl, report.html");
  EXPECT_THAT(run("report out").err, HasSubstr("not a report of Mezzo's"));

  write("out/notes.md", "mine");
  train("--max_steps 1 --overwrite_output_dir");
  EXPECT_EQ(read("out/notes.md"), "mine");
  EXPECT_FALSE(has("out/modules.json"));
}

TEST_F(Folder, AResumeReplacesOnlyItsOwnRun) {
  train("--max_steps 1 --seed 1 --output_dir other");
  train("--max_steps 1");
  expect_untouched("--max_steps 2 --seed 1 --resume_from_checkpoint other/checkpoint-1",
                   "model.safetensors");

  // A folder without the list of its files, as the first release wrote them.
  fs::remove(path() / "out/.mezzo-files.json");
  const std::string resume = "--max_steps 2 --resume_from_checkpoint True";
  train(resume);
  write("out/config.json", read("out/config.json") + "\n");
  expect_untouched(resume, "holds config.json,");
}

TEST_F(Folder, ARerunThatFailsLeavesTheOldRunWhole) {
  train("--max_steps 2 --validation_file dev.csv --eval_strategy epoch");
  const auto before = fingerprint();
  EXPECT_EQ(run(std::string(kTrain) + "--overwrite_output_dir --learning_rate 1e30").status, 3);
  EXPECT_EQ(read_json("out/unsaved-run/run.json")["status"], "failed");
  EXPECT_THAT(fingerprint(), testing::IsSupersetOf(before));

  train("--max_steps 3 --validation_file dev.csv --resume_from_checkpoint True");
  EXPECT_FALSE(has("out/unsaved-run"));
}

TEST_F(Folder, HasOneRunAtATimeAndAKillFreesIt) {
  const pid_t first = start(std::string(kTrain) + kEndless + "2>first");
  wait_for(first, "step 1:", "first");
  const Outcome second = run(std::string(kTrain) + "--overwrite_output_dir");
  kill(first, SIGKILL);
  wait(first);
  EXPECT_EQ(second.status, 2);
  EXPECT_THAT(second.err, HasSubstr("another run is writing to out"));
  train("--max_steps 1");
  EXPECT_FALSE(has("out/.mezzo-lock"));
}

// Ctrl-C ends a `tee` too.
TEST_F(Folder, ASignalSavesACheckpointWithNobodyReading) {
  ASSERT_EQ(mkfifo((path() / "pipe").c_str(), 0600), 0);
  const pid_t process = start(std::string(kTrain) + kEndless + "2>pipe");
  std::ifstream pipe(path() / "pipe");
  for (std::string line; std::getline(pipe, line) && !line.starts_with("mezzo: step 1:");) {
  }
  pipe.close();
  kill(process, SIGINT);
  EXPECT_EQ(wait(process).status, 130);
  const auto step = json_lines(read("out/steps.jsonl")).back()["step"].get<int64_t>();
  EXPECT_TRUE(has("out/checkpoint-" + std::to_string(step) + "/resume/manifest.json"));
}

TEST_F(Folder, AHangUpSavesACheckpointExceptUnderNohup) {
  const pid_t process = start(std::string(kTrain) + kEndless, "env --default-signal=HUP");
  wait_for(process, "step 1:");
  kill(process, SIGHUP);
  const Outcome outcome = wait(process);
  EXPECT_EQ(outcome.status, 143);
  EXPECT_THAT(outcome.err, HasSubstr("The run so far is in out/checkpoint-"));

  const pid_t immune = start(
      std::string(kTrain) + "--max_steps 100 --logging_steps 1 --output_dir b 2>immune", "nohup");
  wait_for(immune, "step 1:", "immune");
  kill(immune, SIGHUP);
  EXPECT_EQ(wait(immune).status, 0);
}

TEST_F(Folder, ProcessesThatWouldEachTrainAloneStop) {
  const Outcome outcome = run(kTrain, "WORLD_SIZE=2 RANK=0");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("mpirun -n 2"));
  EXPECT_FALSE(has("out"));
}

TEST_F(Folder, MessagesHoldNoControlCodeOrPassword) {
  write("odd.csv", "text,label\na,\x1b[2Jx\nb,\x1b[2Jx\n");
  EXPECT_THAT(run(std::string(kTrain) + "--train_file odd.csv").err, Not(HasSubstr("\x1b")));
  EXPECT_THAT(run("tokenize --model_name_or_path a/b", "HF_ENDPOINT=me:hunter2@nowhere").err,
              AllOf(HasSubstr("***@nowhere"), Not(HasSubstr("hunter2"))));
}

TEST_F(Folder, ResultsHoldNoControlCode) {
  const std::string type = "\u009b2J\x7f\u00a9";
  write("odd.conll", "a B-" + type + "\nb O\n");
  const std::string escaped = "\\u009b2J\\u007f\u00a9";
  const Outcome trained =
      train("--task ner --train_file odd.conll --validation_file odd.conll --max_steps 1");
  EXPECT_THAT(trained.out, HasSubstr("eval_" + escaped + "_f1"));

  set_config("id2label", {{"0", type + "a"}, {"1", type + "b"}, {"2", type + "c"}});
  const std::string lines = succeed("predict --model_name_or_path model --test_file dev.csv").out;
  EXPECT_THAT(lines, HasSubstr(escaped));
  EXPECT_TRUE(json_lines(lines).at(0)["label"].get<std::string>().starts_with(type));
}

TEST_F(Folder, TheLastLineAndTheReportSayWhatHappened) {
  const Outcome diverged = train("--learning_rate 3 --max_steps 20 --fp32");
  EXPECT_THAT(last_line(diverged.err), HasSubstr("lower --learning_rate"));
  EXPECT_THAT(read("out/report.html"), HasSubstr("The loss rose</h1>"));

  const Outcome stopped = train(
      "--output_dir b --learning_rate 0 --validation_file dev.csv --eval_strategy steps "
      "--eval_steps 1 --early_stopping_patience 2 --warmup_steps 10");
  EXPECT_THAT(last_line(stopped.err),
              AllOf(HasSubstr("Stopped early, at step 3 of 24"), HasSubstr("only 20%")));
  EXPECT_THAT(read("b/report.html"), AllOf(HasSubstr("Stopped early</h1>"), HasSubstr("only 20%")));
}

TEST_F(Folder, EvaluationsMayHaveAPrecisionOfTheirOwn) {
  const std::string evaluate = "evaluate --model_name_or_path out --validation_file dev.csv ";
  const Outcome outcome = train("--fp32 --bf16_full_eval --validation_file dev.csv --max_steps 2");
  EXPECT_EQ(read_json("out/train_results.json")["precision"], "fp32");
  EXPECT_EQ(outcome.out, succeed(evaluate + "--bf16").out);
  EXPECT_NE(outcome.out, succeed(evaluate + "--fp32").out);
}

}  // namespace
}  // namespace mezzo::test
