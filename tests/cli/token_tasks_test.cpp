// The ner and mlm tasks, through the command.

#include <gmock/gmock.h>

#include <cmath>
#include <filesystem>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "cli/process.h"

namespace mezzo::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

using TokenTask = Workspace;

// Each sentence is some of the phrases "a" and "bc", which are no entities, "pq r", a person, and
// "x", a place.
std::string tagged_sentences(int count, unsigned seed) {
  const std::vector<std::string> phrases{"a O\n", "bc O\n", "pq B-PER\nr I-PER\n", "x B-LOC\n"};
  std::mt19937 random(seed);
  std::string text = "-DOCSTART- O\n\n";
  for (int sentence = 0; sentence < count; ++sentence) {
    for (int i = 0; i < 2 + sentence % 9; ++i) text += phrases[random() % phrases.size()];
    text += " \n";
  }
  return text;
}

TEST_F(TokenTask, NerLearnsAndTagsEveryWordOfLongSentences) {
  write("train.conll", tagged_sentences(80, 1));
  write("dev.conll", tagged_sentences(20, 2));
  const Outcome training = succeed(
      "train --task ner --model_name_or_path model --train_file train.conll --validation_file "
      "dev.conll --output_dir out --fp16 --learning_rate 5e-3 --num_train_epochs 5 "
      "--max_seq_length 10 --label_all_tokens");
  EXPECT_THAT(training.err, testing::ContainsRegex("80 sentences, [1-9][0-9] split into windows"));
  EXPECT_THAT(training.err, HasSubstr("(words: the first column; tags: the last column)"));
  const json results = json::parse(training.out);
  EXPECT_EQ(results["eval_samples"], 20);
  for (const char* name : {"eval_f1", "eval_PER_f1", "eval_LOC_recall", "eval_accuracy"}) {
    EXPECT_EQ(results[name], 1) << name;
  }
  EXPECT_EQ(read_json("out/config.json")["id2label"],
            json({{"0", "B-LOC"}, {"1", "B-PER"}, {"2", "I-PER"}, {"3", "O"}}));

  // Of 3 entities, one has a type that training never saw. It is taken for a place.
  write("odd.conll", "x B-LOC\na O\nx B-ORG\n\npq B-PER\nr I-PER");
  const Outcome odd = succeed("evaluate --model_name_or_path out --validation_file odd.conll");
  EXPECT_THAT(odd.err, AllOf(HasSubstr("never saw"), HasSubstr("'B-ORG'")));
  const json scores = json::parse(odd.out);
  EXPECT_DOUBLE_EQ(scores["eval_f1"].get<double>(), 2. / 3);
  EXPECT_EQ(scores["eval_LOC_precision"], 0.5);
  EXPECT_EQ(scores["eval_ORG_recall"], 0);
  EXPECT_EQ(scores["eval_accuracy"], 0.8);

  // As Transformers would have saved it, so that the config settles the task.
  std::filesystem::remove(path() / "out/mezzo.json");
  write("test.jsonl", R"({"tokens": ["x", "bc", "bc", "bc", "pq", "r", "a", "bc", "x"]}
{"tokens": []}
{"tokens": ["", "bcbcbcbcbcbcbcbc", "\u200b"]})");
  const auto lines = json_lines(
      succeed("predict --model_name_or_path out --test_file test.jsonl --max_seq_length 10").out);
  ASSERT_EQ(lines.size(), 3);
  EXPECT_THAT(lines[0]["tags"].get<std::vector<std::string>>(),
              ElementsAre("B-LOC", "O", "O", "O", "B-PER", "I-PER", "O", "O", "B-LOC"));
  EXPECT_EQ(lines[1]["tags"], json::array());
  EXPECT_EQ(lines[2]["tags"].size(), 3);
}

TEST_F(TokenTask, NerScoresNumberedTagsOnlyOnceTheyHaveNames) {
  write("numbers.jsonl", R"({"tokens": ["a", "p", "r"], "ner_tags": [0, 1, 2]}
{"tokens": [], "ner_tags": []})");
  const std::string command =
      "train --task ner --model_name_or_path model --train_file numbers.jsonl --validation_file "
      "numbers.jsonl --output_dir out --overwrite_output_dir --per_device_train_batch_size 1 "
      "--learning_rate 5e-3 --max_steps 20 --fp32";
  const Outcome unnamed = succeed(command);
  EXPECT_THAT(unnamed.err, HasSubstr("entities need names"));
  EXPECT_EQ(json::parse(unnamed.out)["eval_f1"], nullptr);
  EXPECT_EQ(json::parse(unnamed.out)["eval_accuracy"], 1);

  const json names{{"0", "O"}, {"1", "B-PER"}, {"2", "I-PER"}};
  set_config("id2label", names);
  EXPECT_THAT(refusal(command), HasSubstr("--class_names O,B-PER,I-PER"));
  const Outcome named = succeed(command + " --class_names O,B-PER,I-PER");
  EXPECT_EQ(json::parse(named.out)["eval_PER_f1"], 1);
  EXPECT_EQ(read_json("out/config.json")["id2label"], names);

  EXPECT_THAT(refusal("predict --task ner --model_name_or_path model --test_file numbers.jsonl"),
              HasSubstr("classifies whole texts"));
}

// Each line is "a b c d e f": 8 tokens, with the special ones.
std::string alphabet_lines(int count) {
  std::string text;
  for (int line = 0; line < count; ++line) text += "a b c d e f\n";
  return text;
}

TEST_F(TokenTask, MlmLearnsFromAConfigAndTokenizerAloneAndFillsMasks) {
  std::filesystem::remove(path() / "model/expected.safetensors");
  std::filesystem::remove(path() / "model/model.safetensors");
  write("text.txt", alphabet_lines(81));
  const Outcome training = succeed(
      "train --task mlm --model_name_or_path model --train_file text.txt --validation_file "
      "text.txt --output_dir out --fp16 --learning_rate 5e-3 --max_steps 100 "
      "--max_seq_length 16 --mlm_probability 0.3");
  EXPECT_THAT(training.err, AllOf(HasSubstr("from scratch"), HasSubstr("41 blocks")));
  const json results = json::parse(training.out);
  const auto loss = results["eval_loss"].get<double>();
  EXPECT_EQ(results["eval_accuracy"], 1);
  EXPECT_DOUBLE_EQ(results["eval_perplexity"].get<double>(), std::exp(loss));

  const json again = json::parse(succeed("evaluate --model_name_or_path out --validation_file "
                                         "text.txt --fp16 --per_device_eval_batch_size 3")
                                     .out);
  EXPECT_NEAR(again["eval_loss"].get<double>(), loss, 1e-4 * loss);

  write("test.txt", "a [MASK] c d [MASK] f\na b\n");
  const auto lines =
      json_lines(succeed("predict --model_name_or_path out --test_file test.txt").out);
  ASSERT_EQ(lines.size(), 2);
  EXPECT_EQ(lines[0]["text"], "a b c d e f");
  EXPECT_THAT(lines[0]["tokens"].get<std::vector<std::string>>(), ElementsAre("b", "e"));
  EXPECT_GT(lines[0]["scores"][1], 0.5);
  EXPECT_EQ(lines[1]["tokens"], json::array());
}

// At rate 0 and without dropout, only the masks can change the loss of the one line.
TEST_F(TokenTask, MlmMasksAfreshEachEpochAndSkipsAStepWithoutMasks) {
  write("line.txt", "a b c d e f g h i j\n");
  succeed(
      "train --task mlm --config_name model/config.json --tokenizer_name model --train_file "
      "line.txt --output_dir out --line_by_line --max_seq_length 8 --learning_rate 0 "
      "--num_train_epochs 30 --logging_steps 1");
  const json results = read_json("out/train_results.json");
  EXPECT_EQ(results["truncated_samples"], 1);
  EXPECT_GT(results["skipped_steps"], 0);  // 0.85^6 of them, or 38%.
  std::set<double> losses;
  for (const json& step : json_lines(read("out/metrics.jsonl"))) {
    losses.insert(step["loss"].get<double>());
  }
  EXPECT_GT(losses.size(), 5);
}

TEST_F(TokenTask, MlmNeverTakesWeightsThatItCannotReadForNone) {
  write("line.txt", "a b c\n");
  const std::string command =
      "train --task mlm --model_name_or_path model --train_file line.txt --output_dir out";
  EXPECT_THAT(refusal(command + " --config_name other"), HasSubstr("Pass one of the two"));
  std::filesystem::remove(path() / "model/expected.safetensors");
  std::filesystem::rename(path() / "model/model.safetensors", path() / "model/tf_model.h5");
  EXPECT_THAT(refusal(command), HasSubstr("TensorFlow"));
}

}  // namespace
}  // namespace mezzo::test
