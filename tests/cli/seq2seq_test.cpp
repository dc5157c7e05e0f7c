#include <gmock/gmock.h>

#include <format>
#include <string>
#include <vector>

#include "cli/process.h"
#include "mezzo/metrics/generation.h"

namespace mezzo::test {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;

// Each of "the", "dog", "is" and "a" is one token.
class Seq2SeqTask : public Workspace {
 protected:
  static constexpr const char* kTask = "--task seq2seq --train_file pairs.jsonl ";

  Seq2SeqTask() {
    use_model("t5_gated");
    write("pairs.jsonl", R"({"source": "the dog", "target": "a dog is the dog"}
                            {"source": "is a", "target": "the dog is a"}
                            {"source": "a a a a a", "target": "is"})");
  }

  std::vector<std::string> predict(const std::string& flags) const {
    std::vector<std::string> texts;
    for (const json& line : json_lines(succeed("predict " + flags).out))
      texts.push_back(line["text"]);
    return texts;
  }
};

TEST_F(Seq2SeqTask, LearnsThenEvaluatesAndPredictsAsItWasTrained) {
  // Only the first references are learnt. The second ones make a difference to BLEU and SARI.
  write("nested.jsonl",
        R"({"translation": {"en": "the dog", "de": ["a dog is the dog", "the dog"]}}
           {"translation": {"en": "is a", "de": ["the dog is a", "a dog"]}})");
  const Outcome training = train(
      "--task seq2seq --train_file nested.jsonl --validation_file nested.jsonl --source_lang en "
      "--target_lang de --source_prefix 'is the ' --fp16 --learning_rate 1e-2 --max_steps 60 "
      "--num_beams 2");
  EXPECT_EQ(json_lines(read("out/metrics.jsonl")).back()["tokens"], 60 * (5 + 5 + 6 + 5));
  const json results = json::parse(training.out);
  const std::vector<std::string> learnt{"a dog is the dog", "the dog is a"};
  EXPECT_NEAR(results["eval_bleu"].get<double>(), 100, 1e-9);
  EXPECT_EQ(results["eval_sari"], metrics::sari({"the dog", "is a"}, learnt,
                                                {{learnt[0], "the dog"}, {learnt[1], "a dog"}}));

  const std::string trained = "--fp16 --model_name_or_path out ";
  EXPECT_EQ(json::parse(succeed("evaluate --validation_file nested.jsonl " + trained).out),
            results);
  EXPECT_EQ(predict(trained + "--test_file nested.jsonl"), learnt);
  write("lines.txt", "is a\nthe dog\n");
  EXPECT_THAT(predict(trained + "--test_file lines.txt --max_target_length 3 --num_beams 1"),
              ElementsAre("the dog", "a dog"));
}

TEST_F(Seq2SeqTask, TheLossIsAMeanOverTargetTokensOfAnUntrainedFolderToo) {
  const Outcome training = train(
      std::string(kTask) + "--fp32 --max_steps 1 --max_source_length 5 --max_target_length 5");
  EXPECT_THAT(training.err, HasSubstr("1 sources truncated to 5 tokens and 1 targets to 5"));
  const json trained = read_json("out/train_results.json");
  EXPECT_EQ(trained["truncated_samples"], 2);

  const Outcome evaluation = succeed(
      "evaluate --model_name_or_path model --validation_file pairs.jsonl --fp32 "
      "--max_source_length 5 --val_max_target_length 5 --per_device_eval_batch_size 1");
  const auto loss = trained["train_loss"].get<double>();
  EXPECT_NEAR(json::parse(evaluation.out)["eval_loss"].get<double>(), loss, 1e-5 * loss);
}

TEST_F(Seq2SeqTask, TheGenerationLengthLeavesTheLossAlone) {
  const std::string evaluate = "evaluate --model_name_or_path model --validation_file pairs.jsonl ";
  EXPECT_EQ(json::parse(succeed(evaluate + "--generation_max_length 2").out)["eval_loss"],
            json::parse(succeed(evaluate).out)["eval_loss"]);
}

TEST_F(Seq2SeqTask, GenerationFollowsAFlagThenTheFirstReleaseThenTheModel) {
  // A bias makes "dog" of every token written.
  write("dog.txt", "dog\n");
  const json dog = json::parse(succeed("tokenize --model_name_or_path model <dog.txt").out)[0];
  const auto written = [&](const std::string& flags) {
    return predict("--test_file dog.txt --model_name_or_path " + flags).at(0);
  };
  const json dogs{{"sequence_bias", json::parse(std::format("[[[{}], 100.0]]", dog.dump()))},
                  {"max_new_tokens", 3},
                  {"num_beams", 2}};
  write("model/generation_config.json", dogs.dump());
  EXPECT_EQ(written("model"), "dog dog dog");
  EXPECT_EQ(written("model --generation_max_length 3"), "dog dog");

  train(std::string(kTask) + "--max_steps 1 --generation_max_length 5");
  EXPECT_EQ(written("out"), "dog dog dog dog");
  EXPECT_EQ(read_json("out/generation_config.json")["num_beams"], 2);

  write("model/mezzo.json", R"({"format_version": 1, "task": "seq2seq", "num_beams": 1,
                                "max_target_length": 9, "val_max_target_length": 2})");
  EXPECT_EQ(written("model"), "dog");

  write("out/generation_config.json", R"({"forced_decoder_ids": [[1, 5]]})");
  EXPECT_THAT(run("predict --test_file dog.txt --model_name_or_path out").err,
              HasSubstr("forced_decoder_ids is"));
  write("out/generation_config.json", R"({"do_sample": true})");
  const Outcome sampling = run("predict --test_file dog.txt --model_name_or_path out");
  EXPECT_EQ(sampling.status, 2);
  EXPECT_THAT(sampling.err, HasSubstr("do_sample is true"));
  EXPECT_EQ(written("out --generation_config model/generation_config.json"), "dog dog dog");
}

TEST_F(Seq2SeqTask, AFolderGoesOnWithItsSettingsButNeedsNotItsFields) {
  write("named.csv", "text,summary,title\nthe dog,is,a dog is\n");
  const Outcome first = train(
      "--task seq2seq --train_file named.csv --label_column_name title --source_prefix 'is ' "
      "--max_target_length 3 --max_steps 1");
  EXPECT_EQ(read_json("out/train_results.json")["truncated_samples"], 1);  // The title was read.
  EXPECT_THAT(first.err,
              HasSubstr("(source: column text; target: column title; not read: summary)"));

  const Outcome again = succeed(std::string("train --model_name_or_path out --output_dir again ") +
                                kTask + "--max_steps 1 --max_target_length 9");
  EXPECT_THAT(again.err, HasSubstr("--source_prefix \"is \""));
  EXPECT_EQ(read_json("again/mezzo.json")["source_prefix"], "is ");
  EXPECT_EQ(read_json("again/mezzo.json")["max_target_length"], 9);
}

TEST_F(Seq2SeqTask, RefusesAModelWithNoDecoder) {
  use_model("bert_gelu");
  const Outcome outcome = run(std::string(kTrain) + kTask);
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("bert"));
  EXPECT_FALSE(has("out"));
}

}  // namespace
}  // namespace mezzo::test
