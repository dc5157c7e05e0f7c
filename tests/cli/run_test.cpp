#include <gmock/gmock.h>

#include <cmath>
#include <cstddef>
#include <string>

#include "cli/process.h"

namespace mezzo::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;

class Run : public Workspace {};

class RunInPrecision : public Run, public testing::WithParamInterface<std::string> {};

TEST_P(RunInPrecision, LearnsThenEvaluatesAndPredictsTheSame) {
  const std::string precision = " --" + GetParam();
  const Outcome training =
      train("--validation_file dev.csv --learning_rate 2e-3 --num_train_epochs 5" + precision);
  EXPECT_THAT(training.err, HasSubstr("running in " + GetParam()));
  EXPECT_EQ(read_json("out/train_results.json")["precision"], GetParam());
  const json results = read_json("out/eval_results.json");
  EXPECT_EQ(json::parse(training.out), results);
  EXPECT_EQ(results["eval_samples"], kDevRows);
  for (const char* metric : {"eval_accuracy", "eval_macro_f1", "eval_matthews"}) {
    EXPECT_EQ(results[metric], 1) << metric;
  }

  const std::string trained = "--model_name_or_path out" + precision;
  EXPECT_EQ(json::parse(succeed("evaluate --validation_file dev.csv " + trained).out), results);

  const auto predictions = json_lines(succeed("predict --test_file dev.csv " + trained).out);
  ASSERT_EQ(predictions.size(), kDevRows);
  double loss = 0;
  for (size_t row = 0; row < predictions.size(); ++row) {
    const json& prediction = predictions[row];
    const bool late = row % 2 == 0;
    EXPECT_EQ(prediction["label"], late ? "late" : "early");
    const double margin =
        prediction["logits"][1].get<double>() - prediction["logits"][0].get<double>();
    const double score = 1 / (1 + std::exp(late ? -margin : margin));
    EXPECT_NEAR(prediction["score"].get<double>(), score, 1e-12);
    loss -= std::log(score) / kDevRows;
  }
  EXPECT_NEAR(results["eval_loss"].get<double>(), loss, 1e-12);
}

INSTANTIATE_TEST_SUITE_P(, RunInPrecision, testing::Values("fp16", "bf16"),
                         [](const auto& test) { return test.param; });

TEST_F(Run, GradientCheckpointingChangesNoBit) {
  set_config("hidden_dropout_prob", 0.5);
  train("--max_steps 3 --gradient_accumulation_steps 2 --fp16");
  train(
      "--max_steps 3 --gradient_accumulation_steps 2 --fp16 --gradient_checkpointing "
      "--output_dir again");
  EXPECT_TRUE(read("again/model.safetensors") == read("out/model.safetensors"));
}

TEST_F(Run, LogsTheScheduleAndTheTotals) {
  // 60 rows in windows of 16 make 4 steps an epoch, 8 in all, and ceil(1.6) of them warm up.
  const Outcome outcome = train(
      "--num_train_epochs 2 --gradient_accumulation_steps 2 --warmup_ratio 0.2 --logging_steps 3 "
      "--learning_rate 6e-3 --max_seq_length 7 --fp32");
  EXPECT_THAT(outcome.err, HasSubstr("train.csv: 60 texts, 12 truncated to 7 tokens"));
  EXPECT_EQ(outcome.out, "");

  const auto lines = json_lines(read("out/metrics.jsonl"));
  ASSERT_EQ(lines.size(), 3);
  EXPECT_EQ(lines[0]["step"], 3);
  EXPECT_EQ(lines[2]["step"], 8);
  EXPECT_NEAR(lines[0]["learning_rate"].get<double>(), 6e-3, 1e-12);
  EXPECT_NEAR(lines[2]["learning_rate"].get<double>(), 1e-3, 1e-12);
  EXPECT_EQ(lines[2]["tokens"], 2 * 12 * (4 + 5 + 6 + 7 + 7));

  const json results = read_json("out/train_results.json");
  const auto loss = [&](int line) { return lines[line]["loss"].get<double>(); };
  EXPECT_NEAR(results["train_loss"].get<double>(), (3 * loss(0) + 3 * loss(1) + 2 * loss(2)) / 8,
              1e-12);
  EXPECT_EQ(results["train_samples"], kTrainRows);
  EXPECT_EQ(results["truncated_samples"], 12);
  EXPECT_EQ(results["applied_steps"], 8);
  EXPECT_EQ(results["skipped_steps"], 0);
  EXPECT_GT(results["tokens_per_second"], 0);
  EXPECT_GT(results["peak_memory_bytes"], 1'000'000);
}

TEST_F(Run, AccumulationEqualsOneLargerBatch) {
  // Each epoch ends with a window of 18 rows: two full batches of 7 and a short one.
  const std::string common =
      "--fp32 --optim sgd --learning_rate 0.05 --max_steps 5 --logging_steps 1";
  train(common + " --per_device_train_batch_size 21 --output_dir whole");
  train(common + " --per_device_train_batch_size 7 --gradient_accumulation_steps 3");
  const auto whole = json_lines(read("whole/metrics.jsonl"));
  const auto parts = json_lines(read("out/metrics.jsonl"));
  ASSERT_EQ(whole.size(), 5);
  ASSERT_EQ(parts.size(), 5);
  for (size_t step = 0; step < whole.size(); ++step) {
    for (const char* key : {"loss", "grad_norm", "tokens"}) {
      const auto expected = whole[step][key].get<double>();
      EXPECT_NEAR(parts[step][key].get<double>(), expected, 1e-5 * expected) << key << step;
    }
  }
}

TEST_F(Run, MaxStepsMakesUpForSkippedSteps) {
  // Plain fp16 overflows at the first scales, since the last norm, whose input is only 1e-3,
  // multiplies the gradient by 1000.
  write("three.csv", "text,label\na,x\nb,y\nc,z\n");
  const std::string layer = "bert.encoder.layer.1.";
  fill_weight(layer + "attention.output.LayerNorm.weight", 1e-3f);
  fill_weight(layer + "attention.output.LayerNorm.bias", 0);
  fill_weight(layer + "output.dense.weight", 0);
  fill_weight(layer + "output.dense.bias", 0);
  train(
      "--train_file three.csv --fp16 --range_scaling False --per_device_train_batch_size 1 "
      "--max_steps 4");
  const json results = read_json("out/train_results.json");
  EXPECT_EQ(results["applied_steps"], 4);
  EXPECT_GT(results["skipped_steps"], 0);
  EXPECT_LT(json_lines(read("out/metrics.jsonl")).back()["loss_scale"], 65536);
}

TEST_F(Run, TheSeedFixesEveryByte) {
  set_config("hidden_dropout_prob", 0.1);
  set_config("attention_probs_dropout_prob", 0.1);
  const auto weights = [&](const std::string& seed) {
    const Outcome outcome =
        train("--max_steps 9 --threads 2 --overwrite_output_dir --seed " + seed);
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("fastest"), HasSubstr("2 threads")));
    return read("out/model.safetensors");
  };
  const std::string first = weights("1");
  EXPECT_TRUE(weights("1") == first);
  EXPECT_FALSE(weights("2") == first);
}

TEST_F(Run, AFolderRemembersItsColumnsAndLength) {
  write("pairs.jsonl", R"({"p": "a b", "q": "c", "gold": 10})"
                       "\n"
                       R"({"p": "z", "q": "y x", "gold": 9})");
  train(
      "--train_file pairs.jsonl --text_column_name p --text_pair_column_name q "
      "--label_column_name gold --max_seq_length 6 --max_steps 1");
  EXPECT_EQ(read_json("out/config.json")["id2label"], json({{"0", "9"}, {"1", "10"}}));

  // Cut to 6 tokens, the first two rows are the same.
  write("test.csv", "q,p\nc,a b\nc,a b d e\nd,a b\n");
  const auto lines = json_lines(succeed("predict --model_name_or_path out --test_file test.csv "
                                        "--per_device_eval_batch_size 1")
                                    .out);
  ASSERT_EQ(lines.size(), 3);
  EXPECT_EQ(lines[0]["logits"], lines[1]["logits"]);
  EXPECT_NE(lines[0]["logits"], lines[2]["logits"]);
  EXPECT_EQ(lines[2]["line"], 4);
}

TEST_F(Run, KeepsACheckpointsOrderOfTheSameLabels) {
  const json names{{"0", "z"}, {"1", "x"}, {"2", "y"}};
  set_config("id2label", names);
  set_config("label2id", {{"z", 0}, {"x", 1}, {"y", 2}});
  fill_weight("classifier.weight", 0);
  fill_weight("classifier.bias", 0);
  // With equal logits every row is predicted as the first class.
  write("three.csv", "text,label\na,x\nb,y\nc,z\n");
  write("dev.csv", "text,label\na,z\nb,z\nc,x\nd,new\n");
  const Outcome outcome =
      train("--train_file three.csv --validation_file dev.csv --learning_rate 0 --max_steps 1");
  EXPECT_EQ(read_json("out/config.json")["id2label"], names);
  EXPECT_THAT(outcome.err, HasSubstr("training never saw: 'new'"));
  const json results = json::parse(outcome.out);
  EXPECT_EQ(results["eval_accuracy"], 0.5);
  EXPECT_NEAR(results["eval_loss"].get<double>(), std::log(3), 1e-12);
}

TEST_F(Run, EvaluatesAPlainTransformersFolder) {
  fill_weight("classifier.weight", 0);
  fill_weight("classifier.bias", 0);
  write("numbers.csv", "text,label\na,0\nb,2\nc,0\nd,0\ne,1\n");
  const Outcome outcome = succeed(
      "evaluate --model_name_or_path model --validation_file numbers.csv "
      "--max_eval_samples 4");
  EXPECT_EQ(json::parse(outcome.out)["eval_accuracy"], 0.75);
}

TEST_F(Run, TokenizesEachLine) {
  write("lines", "A cb!\r\n\n9");
  EXPECT_EQ(succeed("tokenize --model_name_or_path model <lines").out,
            "[2,9,11,36,7,3]\n[2,3]\n[2,1,3]\n");
}

TEST_F(Run, InfoNamesTheKernelsInUse) {
  const Outcome outcome = run("info", "MEZZO_ISA=portable");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("LibTorch: 2."), HasSubstr("instruction set: portable"),
                                 HasSubstr("fp16 matrix products: ")));
}

}  // namespace
}  // namespace mezzo::test
