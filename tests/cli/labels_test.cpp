// What the labels of a file mean, through the command.

#include <gmock/gmock.h>

#include <cmath>
#include <filesystem>
#include <format>
#include <string>
#include <vector>

#include "cli/process.h"

namespace mezzo::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;

// JSON Lines, with these labels as JSON writes them.
std::string records_with(const std::vector<std::string>& labels) {
  std::string text;
  for (const std::string& label : labels) {
    text += std::format("{{\"text\": \"a b\", \"label\": {}}}\n", label);
  }
  return text;
}

class Labels : public Workspace {
 protected:
  // One step that changes nothing, on `data` and scored on it.
  static constexpr const char* kStep =
      "train --model_name_or_path model --train_file data --validation_file data --output_dir out "
      "--overwrite_output_dir --max_steps 1 --learning_rate 0 ";

  json results(const std::string& line) const { return json::parse(succeed(line).out); }
  json step(const std::string& flags) const { return results(kStep + flags); }

  std::vector<std::string> saved_classes() const {
    const json names = read_json("out/config.json")["id2label"];
    std::vector<std::string> classes;
    classes.reserve(names.size());
    for (size_t id = 0; id < names.size(); ++id) classes.push_back(names[std::to_string(id)]);
    return classes;
  }

  // With equal logits, the model predicts its first class for everything.
  void predict_first_of(const std::vector<std::string>& classes) const {
    json names;
    for (size_t id = 0; id < classes.size(); ++id) names[std::to_string(id)] = classes[id];
    set_config("id2label", names);
    fill_weight("classifier.weight", 0);
    fill_weight("classifier.bias", 0);
  }
};

TEST_F(Labels, AnUnlabelledRecordStopsTheRunOrIsLeftOutAndCounted) {
  write("data", records_with({"0", "2", "-1", "1", "-100"}));
  EXPECT_THAT(refusal(kStep + std::string("--task classification")),
              AllOf(HasSubstr("data:3:"), HasSubstr("--unlabelled -1 "),
                    HasSubstr("--class_names -1,0,1,2")));
  EXPECT_FALSE(has("out"));

  for (const std::string flags : {"", " --hierarchical"}) {
    const json scores = step("--task classification --unlabelled -1" + flags);
    EXPECT_EQ(scores["eval_samples"], 3);
    EXPECT_EQ(scores["eval_unlabelled_samples"], 2);
    EXPECT_EQ(read_json("out/train_results.json")["unlabelled_samples"], 2);
    EXPECT_THAT(saved_classes(), testing::ElementsAre("0", "1", "2"));
  }
  EXPECT_EQ(step("--task classification --class_names -1,0,1,2")["eval_samples"], 4);
}

TEST_F(Labels, TheFlagsOfAnErrorCanBePasted) {
  write("data", "text,label\na,it's\nb,no\nc,NO\nd,-\ne,NaN\nf,no\n");
  const std::string command = kStep + std::string("--task classification ");
  const std::string error = refusal(command);
  const size_t first = error.find("--unlabelled");
  succeed(command + error.substr(first, error.find(" or, if") - first));
  EXPECT_THAT(saved_classes(), testing::ElementsAre("it's", "no"));
  succeed(command + error.substr(error.rfind("--class_names")));
  EXPECT_THAT(saved_classes(), testing::ElementsAre("-", "NO", "NaN", "it's", "no"));
}

TEST_F(Labels, EachTaskLeavesOutWhatHasNoLabel) {
  write("data", "text,label\na,1\nb,\nc,2\nd,-100.0\ne,NaN\n");
  EXPECT_THAT(refusal(kStep + std::string("--task regression")),
              AllOf(HasSubstr("data:3:"), HasSubstr(R"(--unlabelled '["","NaN"]')")));
  EXPECT_EQ(step(R"(--task regression --unlabelled '["","NaN"]')")["eval_samples"], 2);

  write("data", records_with({"[1]", "null", "[]", "[-100]", "[1, 2]"}));
  EXPECT_THAT(refusal(kStep + std::string("--task multi_label")), HasSubstr("--unlabelled ''"));
  EXPECT_EQ(step("--task multi_label --unlabelled '' --class_names x,y,z")["eval_samples"], 3);
  EXPECT_THAT(saved_classes(), testing::ElementsAre("x", "y", "z"));

  write("data", records_with({"[0, 1, 0]", "[1, -100, 0]"}));
  EXPECT_THAT(refusal(kStep + std::string("--task multi_label")), HasSubstr("data:2:"));
  write("data", records_with({"-100", "-100"}));
  EXPECT_THAT(refusal(kStep + std::string("--task classification")),
              HasSubstr("none of its 2 records has a label"));
}

TEST_F(Labels, MinusOneHundredMayBeAScoreAmongItsLike) {
  write("data", records_with({"-100", "-40", "75"}));
  EXPECT_THAT(refusal(kStep + std::string("--task regression")),
              AllOf(HasSubstr("--unlabelled -100"), HasSubstr("--unlabelled none")));
  EXPECT_EQ(step("--task regression --unlabelled -100")["eval_samples"], 2);
  EXPECT_EQ(step("--task regression --unlabelled none")["eval_samples"], 3);
}

TEST_F(Labels, UnicodeIsNormalizedAndJsonStringsKeepTheirSpelling) {
  write("data", records_with({R"("\u00e9")", R"("e\u0301\u00a0")", R"("038.0")", R"("38.0")",
                              R"("38.00")", "7.0"}));
  step("--task classification");
  EXPECT_THAT(saved_classes(), testing::ElementsAre("038.0", "38.0", "38.00", "7", "\u00E9"));

  predict_first_of({"e\u0301\u00A0", "x", "y"});
  write("data", records_with({R"("\u00e9")"}));
  EXPECT_EQ(results("evaluate --model_name_or_path model --validation_file data")["eval_accuracy"],
            1);
}

TEST_F(Labels, AFolderRemembersTheNumbersThatItWasTrainedOn) {
  predict_first_of({"LABEL_0", "LABEL_1", "LABEL_2"});
  write("data", records_with({"1", "2", "3", "1"}));
  EXPECT_EQ(step("--task classification --class_names z,y,x")["eval_accuracy"], 0.5);
  write("data", records_with({"1", "2", "1", "1"}));
  EXPECT_EQ(results("evaluate --model_name_or_path out --validation_file data")["eval_accuracy"],
            0.75);
  EXPECT_EQ(
      results("predict --model_name_or_path out --test_file data --max_eval_samples 1")["label"],
      "z");
  EXPECT_EQ(results("predict --model_name_or_path model --test_file data --max_eval_samples 1 "
                    "--class_names p,q,r")["label"],
            "p");
}

TEST_F(Labels, NumberedTagsNeedTheFilesOrderOfTheNames) {
  set_config("architectures", {"BertForTokenClassification"});
  predict_first_of({"B-X", "O", "B-Y"});
  write("data", R"({"tokens": ["a", "b", "c"], "ner_tags": [2, -100, 2]}
{"tokens": ["d"], "ner_tags": [-100]})");
  const std::string command = "evaluate --model_name_or_path model --validation_file data";
  EXPECT_THAT(refusal(command), AllOf(HasSubstr("data:1:"), HasSubstr("--class_names B-X,O,B-Y")));
  const json scores = results(command + " --class_names O,B-Y,B-X");
  EXPECT_EQ(scores["eval_f1"], 1);
  EXPECT_EQ(scores["eval_accuracy"], 1);
  EXPECT_NEAR(scores["eval_loss"].get<double>(), std::log(3), 1e-12);
  EXPECT_EQ(scores["eval_unlabelled_samples"], 1);
  EXPECT_EQ(scores["eval_unlabelled_words"], 1);
}

TEST_F(Labels, AHeadKeepsItsRowsInTheDeclaredOrder) {
  set_config("id2label", {{"0", "x"}, {"1", "y"}, {"2", "z"}});
  write("data", records_with({"0", "1", "2", "2"}));
  const json before =
      results("evaluate --model_name_or_path model --validation_file data --class_names z,x,y");
  const json after = step("--task classification --class_names z,x,y");
  EXPECT_THAT(saved_classes(), testing::ElementsAre("z", "x", "y"));
  EXPECT_NEAR(after["eval_loss"].get<double>(), before["eval_loss"].get<double>(), 1e-6);
  EXPECT_NE(step("--task classification --class_names z,x,y --new_head")["eval_loss"],
            after["eval_loss"]);
}

TEST_F(Labels, AResumedRunKeepsItsNumbersAndItsHead) {
  write("data", R"({"tokens": ["a", "b", "c"], "ner_tags": [0, 2, 1]})");
  const std::string command =
      "train --task ner --model_name_or_path model --train_file data --output_dir out "
      "--class_names O,B-X,I-X --new_head --save_steps 1 --learning_rate 1e-3 "
      "--lr_scheduler_type constant --max_steps ";
  succeed(command + "2 --output_dir whole");
  succeed(command + "1");
  succeed(command + "2 --resume_from_checkpoint True");
  EXPECT_TRUE(read("out/model.safetensors") == read("whole/model.safetensors"));
}

TEST_F(Labels, EntitiesInBilouAreScoredAsThat) {
  set_config("architectures", {"BertForTokenClassification"});
  predict_first_of({"U-X", "B-X", "L-X"});
  write("data", "a B-X\nb L-X\n\nc U-X\n");
  const json scores = results("evaluate --model_name_or_path model --validation_file data");
  EXPECT_DOUBLE_EQ(scores["eval_precision"].get<double>(), 1 / 3.0);
  EXPECT_EQ(scores["eval_recall"], 0.5);
}

TEST_F(Labels, ACrossEncodersHeadIsReplacedOnlyOnRequest) {
  write("data", records_with({"0", "1"}));
  step("--task regression");
  std::filesystem::remove_all(path() / "model");
  std::filesystem::rename(path() / "out", path() / "model");
  std::filesystem::remove(path() / "model/mezzo.json");
  set_config("problem_type", nullptr);
  for (const std::string task : {"--task regression", "--task classification"}) {
    EXPECT_THAT(refusal(kStep + task), AllOf(HasSubstr("cross-encoder"), HasSubstr("--new_head")));
    step(task + " --new_head");
  }
  step("--task classification --ignore_mismatched_sizes");

  write("data", records_with({"0.5", "4"}));
  step("--task regression");
  set_config("sentence_transformers", json::object());
  EXPECT_THAT(refusal(kStep + std::string("--task regression")), HasSubstr("cross-encoder"));
}

TEST_F(Labels, AQueryDoesNotFindItself) {
  write("corpus.jsonl", R"({"_id": "1", "text": "a b"}
{"_id": "2", "text": "c d"})");
  write(
      "data",
      R"({"query_id": "1", "query": "a b", "positive_passages": [{"docid": "2", "text": "c d"}]})");
  const std::string flags =
      " --task retrieval --model_name_or_path model --normalize --corpus_file corpus.jsonl ";
  EXPECT_EQ(results("evaluate" + flags + "--validation_file data")["eval_ndcg_at_10"], 1);

  write("data", R"({"query_id": "1", "query": "a b"}
{"query_id": "2", "query": "e f"})");
  const auto lines = json_lines(succeed("predict" + flags + "--test_file data").out);
  ASSERT_EQ(lines.size(), 2);
  ASSERT_EQ(lines[0]["hits"].size(), 1);
  EXPECT_EQ(lines[0]["hits"][0]["id"], "2");
  EXPECT_EQ(lines[1]["hits"].size(), 2);  // Its id is a passage's only by chance.
}

}  // namespace
}  // namespace mezzo::test
