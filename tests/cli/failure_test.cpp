#include <gmock/gmock.h>

#include <string>

#include "cli/process.h"

namespace mezzo::test {
namespace {

using testing::HasSubstr;

class Failure : public Workspace {
 protected:
  void expect_exit(int status, const std::string& line, const std::string& message,
                   const std::string& variables = "") const {
    const Outcome outcome = run(line, variables);
    EXPECT_EQ(outcome.status, status) << line << "\n" << outcome.err;
    EXPECT_THAT(outcome.err, HasSubstr(message)) << line;
    EXPECT_EQ(outcome.out, "") << line;
  }

  // Bad input stops a run before it has written anything.
  void expect_refusal(const std::string& flags, const std::string& message) const {
    expect_exit(2, kTrain + flags, message);
    EXPECT_FALSE(has("out")) << flags;
  }
};

TEST_F(Failure, BadFlags) {
  expect_refusal("--lerning_rate 1", "--learning_rate");
  expect_refusal("--task poetry", "does not have the task 'poetry'");
  expect_refusal("--num_beams 4", "--num_beams is not an option of --task classification");
  expect_refusal("--max_seq_length 81", "at most 80");
  expect_refusal("--max_seq_length 1", "--max_seq_length");
  expect_exit(2, "info", "MEZZO_ISA", "MEZZO_ISA=abacus");
  expect_exit(2, kTrain, "MEZZO_MATMUL", "MEZZO_MATMUL=abacus");
}

TEST_F(Failure, BadRecordsAreFoundBeforeTheModelIsFetched) {
  const std::string remote = " --model_name_or_path nobody/nothing";
  expect_refusal("--train_file absent.csv" + remote, "absent.csv");
  write("dev.jsonl", "{\"text\": \"a\", \"label\": \"late\"}\n{\"text\": \n");
  expect_refusal("--validation_file dev.jsonl" + remote, "dev.jsonl:2");
  write("one.csv", "text,label\na,same\nb,same\n");
  expect_refusal("--train_file one.csv" + remote, "one.csv: every row has the label 'same'");
  expect_refusal(remote, "nobody/nothing");
}

TEST_F(Failure, DamagedCheckpoint) {
  const std::string weights = read("model/model.safetensors");
  write("model/model.safetensors", weights.substr(0, weights.size() / 2));
  expect_refusal("", "model.safetensors");
}

TEST_F(Failure, TokenizerOfAnotherModel) {
  write("model/vocab.txt", read("model/vocab.txt") + "extra\n");
  expect_refusal("", "the tokenizer has 62 ids");
}

TEST_F(Failure, AConfigThatDoesNotSettleTheTask) {
  set_config("architectures", {"BertForMultipleChoice"});
  expect_exit(2, "predict --model_name_or_path model --test_file dev.csv", "Pass --task");
}

TEST_F(Failure, AModelIsOverwrittenOnlyOnRequest) {
  const std::string weights = read("model/model.safetensors");
  const std::string in_place = std::string(kTrain) + "--output_dir model --max_steps 1";
  write("model/eval_results.json", "{}");
  expect_exit(2, in_place, "--overwrite_output_dir");
  EXPECT_TRUE(read("model/model.safetensors") == weights);

  expect_exit(0, in_place + " --overwrite_output_dir", "saved model");
  EXPECT_FALSE(read("model/model.safetensors") == weights);
  EXPECT_FALSE(has("model/eval_results.json"));
}

TEST_F(Failure, ATokenizerIsOverwrittenOnlyOnRequest) {
  write("out/vocab.txt", "mine\n");
  expect_exit(2, kTrain, "vocab.txt");
  EXPECT_EQ(read("out/vocab.txt"), "mine\n");
}

TEST_F(Failure, ARunThatDivergesNearItsEndSavesNothing) {
  expect_exit(3,
              std::string(kTrain) +
                  "--learning_rate 1e30 --num_train_epochs 4 --per_device_train_batch_size 1000",
              "not finite");
  EXPECT_FALSE(has("out/model.safetensors"));
  EXPECT_FALSE(has("out/checkpoint-1"));
}

TEST_F(Failure, OverflowNamesTheLayer) {
  const std::string layer = "bert.encoder.layer.1.output.dense";
  fill_weight(layer + ".weight", 1e6f);
  const std::string plain = " --fp16 --range_scaling False";
  expect_exit(3, kTrain + plain + " --validation_file dev.csv", layer);
  EXPECT_EQ(read("out/steps.jsonl"), "");  // The rehearsal found it.
  EXPECT_THAT(read("out/report.html"), HasSubstr(layer));
  expect_exit(3, kTrain + plain, layer);
  EXPECT_EQ(read("out/metrics.jsonl"), "");
  expect_exit(3, kTrain + plain + " --num_train_epochs 0.3", layer);
  EXPECT_FALSE(has("out/model.safetensors"));
  expect_exit(3, "predict --model_name_or_path model --test_file dev.csv" + plain, layer);
}

}  // namespace
}  // namespace mezzo::test
