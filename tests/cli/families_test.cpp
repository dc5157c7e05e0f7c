// Each family from the command, with checkpoints that overflow plain fp16 too.

#include <gmock/gmock.h>

#include <string>

#include "cli/process.h"

namespace mezzo::test {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;

class Family : public Workspace, public testing::WithParamInterface<std::string> {};

TEST_P(Family, ClassifiesPairs) {
  use_model(GetParam());
  // Only the second text tells the label.
  write("pairs.csv", "sentence1,sentence2,label\na,o,x\na,i,y\no a,o,x\no a,i,y\n");
  const Outcome training = train(
      "--train_file pairs.csv --validation_file pairs.csv --fp16 --learning_rate 5e-3 "
      "--max_steps 60");
  EXPECT_EQ(json::parse(training.out)["eval_accuracy"], 1);
  EXPECT_EQ(succeed("evaluate --fp16 --model_name_or_path out --validation_file pairs.csv").out,
            training.out);
}

INSTANTIATE_TEST_SUITE_P(, Family,
                         testing::Values("mobilebert", "funnel_base", "t5", "roberta",
                                         "xlm_roberta", "mpnet", "electra", "modernbert"),
                         [](const auto& test) { return test.param; });

class Overflowing : public Workspace {
 protected:
  void expect_to_train_only_with_range_scaling(const std::string& flags,
                                               const std::string& layer) const {
    const std::string line = kTrain + flags + " --fp16 --max_steps 50 --logging_steps 5";
    const Outcome plain = run(line + " --range_scaling false");
    EXPECT_EQ(plain.status, 3) << plain.err;
    EXPECT_THAT(plain.err, HasSubstr(layer));
    EXPECT_THAT(plain.err, ContainsRegex("[0-9]e\\+0[5-9]"));
    EXPECT_FALSE(has("out/model.safetensors"));

    succeed(line);
    EXPECT_EQ(read_json("out/train_results.json")["skipped_steps"], 0);
    const auto lines = json_lines(read("out/metrics.jsonl"));
    ASSERT_EQ(lines.size(), 10);
    EXPECT_LT(lines.back()["loss"].get<double>(), lines.front()["loss"].get<double>() / 2);
  }
};

TEST_F(Overflowing, Mt5WithAdafactor) {
  use_model("mt5");
  scale_weights(".wi_1.weight", 0x1p18f);
  scale_weights(".o.weight", 0x1p18f);
  write("pairs.csv", "source,target\nthe dog,a dog is\nis a,the dog\n");
  expect_to_train_only_with_range_scaling(
      "--task seq2seq --train_file pairs.csv --optim adafactor --learning_rate 1e-2",
      "encoder.block.0.layer.0.SelfAttention.o");
}

TEST_F(Overflowing, MobileBert) {
  use_model("mobilebert_relu");
  scale_weights("layer.1.ffn.0.intermediate.dense.weight", 0x1p11f);
  scale_weights("layer.1.ffn.0.output.dense.weight", 0x1p11f);
  expect_to_train_only_with_range_scaling("--learning_rate 2e-3",
                                          "encoder.layer.1.ffn.1.intermediate.dense");
}

}  // namespace
}  // namespace mezzo::test
