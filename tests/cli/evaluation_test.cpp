// Evaluation and saving during training.

#include <gmock/gmock.h>

#include <string>

#include "cli/process.h"

namespace mezzo::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

class DuringTraining : public Workspace {};

TEST_F(DuringTraining, EvaluatingAndSavingChangeNoBit) {
  set_config("hidden_dropout_prob", 0.1);
  set_config("attention_probs_dropout_prob", 0.1);
  const std::string common = "--fp16 --max_steps 10 --learning_rate 1e-3 --logging_steps 4 ";
  train(common + "--output_dir plain --save_strategy no");
  const Outcome outcome =
      train(common + "--validation_file dev.csv --evaluation_strategy steps --save_strategy epoch");
  EXPECT_TRUE(read("out/model.safetensors") == read("plain/model.safetensors"));
  EXPECT_FALSE(has("plain/checkpoint-10"));
  EXPECT_EQ(json_lines(read("out/metrics.jsonl")).size(), 3);

  // --eval_steps follows --logging_steps, and an epoch has 8 steps.
  const auto lines = json_lines(read("out/eval_metrics.jsonl"));
  ASSERT_EQ(lines.size(), 3);
  EXPECT_EQ(lines[1]["step"], 8);
  EXPECT_EQ(lines[1]["epoch"], 1);
  EXPECT_EQ(lines[2]["step"], 10);
  EXPECT_EQ(lines[2]["eval_loss"], json::parse(outcome.out)["eval_loss"]);
  const Outcome again =
      succeed("evaluate --fp16 --validation_file dev.csv --model_name_or_path out/checkpoint-8");
  EXPECT_EQ(json::parse(again.out)["eval_loss"], lines[1]["eval_loss"]);
}

TEST_F(DuringTraining, StopsEarlyAndKeepsTheBestModel) {
  // With the labels swapped, the validation loss rises as the model learns.
  write("dev.csv", "text,label\na b c,late\nv w x,early\nd e,late\ny z,early\n");
  const Outcome outcome = train(
      "--validation_file dev.csv --learning_rate 2e-3 --num_train_epochs 50 --eval_strategy epoch "
      "--save_strategy epoch --save_total_limit 1 --load_best_model_at_end "
      "--metric_for_best_model eval_loss --early_stopping_patience 2");
  const json results = read_json("out/train_results.json");
  EXPECT_EQ(results["best_step"], 8);
  EXPECT_EQ(results["applied_steps"], 24);
  EXPECT_FALSE(has("out/checkpoint-16"));
  EXPECT_TRUE(read("out/model.safetensors") == read("out/checkpoint-8/model.safetensors"));
  EXPECT_FALSE(read("out/model.safetensors") == read("out/checkpoint-24/model.safetensors"));

  const json evaluation = read_json("out/eval_results.json");
  EXPECT_EQ(json::parse(outcome.out), evaluation);
  EXPECT_EQ(results["best_metric"], evaluation["eval_loss"]);
  EXPECT_EQ(json::parse(succeed("evaluate --validation_file dev.csv --model_name_or_path out").out),
            evaluation);
}

TEST_F(DuringTraining, AnUnknownMetricIsRefusedBeforeTheFirstStep) {
  const Outcome outcome =
      run(std::string(kTrain) +
          "--validation_file dev.csv --eval_strategy epoch --metric_for_best_model f1");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("one of accuracy, loss, macro_f1, matthews"));
  EXPECT_FALSE(has("out"));
}

}  // namespace
}  // namespace mezzo::test
