// regression, multi_label and --hierarchical from the command.

#include <gmock/gmock.h>

#include <cmath>
#include <string>

#include "cli/process.h"

namespace mezzo::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

class Sequences : public Workspace {
 protected:
  // Trains on `file` in fp16, and returns the metrics on it, which the saved folder must repeat.
  json learn(const std::string& flags, const std::string& file) const {
    const std::string common = " --fp16 --validation_file " + file;
    const Outcome training =
        train(flags + " --learning_rate 3e-3 --max_steps 120 --train_file " + file + common);
    EXPECT_EQ(succeed("evaluate --model_name_or_path out" + common).out, training.out);
    return json::parse(training.out);
  }

  std::vector<json> predict(const std::string& file) const {
    return json_lines(succeed("predict --fp16 --model_name_or_path out --test_file " + file).out);
  }
};

TEST_F(Sequences, RegressionLearnsPairs) {
  write("pairs.csv", "sentence1,sentence2,score\na,b,-1\na,c,0.5\nd,b,1\nd,c,2\n");
  const json results = learn("--task regression", "pairs.csv");
  EXPECT_LT(results["eval_mse"], 0.01);
  EXPECT_GT(results["eval_pearson"], 0.99);
  EXPECT_DOUBLE_EQ(results["eval_spearman"].get<double>(), 1);
  EXPECT_EQ(read_json("out/config.json")["problem_type"], "regression");

  // As Transformers saves a model that never computed a loss: one output settles the task.
  std::filesystem::remove(path() / "out/mezzo.json");
  json config = read_json("out/config.json");
  config.erase("problem_type");
  write("out/config.json", config.dump());
  const auto lines = predict("pairs.csv");
  ASSERT_EQ(lines.size(), 4);
  double loss = 0;
  for (size_t row = 0; const double label : {-1.0, 0.5, 1.0, 2.0}) {
    loss += std::pow(lines[row++]["value"].get<double>() - label, 2) / 4;
  }
  EXPECT_NEAR(results["eval_loss"].get<double>(), loss, 1e-12);
}

TEST_F(Sequences, MultiLabelLearnsSets) {
  write("sets.tsv", "text\tlabels\na\tx\nb\ty\na b\tx,y\nc\t\n");
  const json results = learn("--task multi_label", "sets.tsv");
  EXPECT_EQ(results["eval_micro_f1"], 1);
  EXPECT_EQ(results["eval_lexglue_macro_f1"], 1);
  const auto lines = predict("sets.tsv");
  ASSERT_EQ(lines.size(), 4);
  EXPECT_EQ(lines[2]["labels"], json({"x", "y"}));
  EXPECT_EQ(lines[3]["labels"], json::array());
  EXPECT_EQ(lines[3]["logits"].size(), 2);

  const Outcome misread =
      run("predict --task classification --model_name_or_path out --test_file sets.tsv");
  EXPECT_EQ(misread.status, 2);
  EXPECT_THAT(misread.err, HasSubstr("problem_type is \"multi_label_classification\""));
}

TEST_F(Sequences, MultiLabelStartsAtTheOddsOfItsLabels) {
  write("sets.tsv", "text\tlabels\na\tx\nb\tx\nc\tx,y\n");
  set_config("initializer_range", 1e-9);
  train("--task multi_label --train_file sets.tsv --max_steps 1 --learning_rate 0");
  const json logits = predict("sets.tsv").at(0)["logits"];
  EXPECT_NEAR(logits[0].get<double>(), std::log(3.0), 1e-6);
  EXPECT_NEAR(logits[1].get<double>(), -std::log(3.0), 1e-6);
}

TEST_F(Sequences, MultiLabelCountsAnUnseenLabelAsAMiss) {
  // A Transformers checkpoint that gives every text all three labels.
  set_config("problem_type", "multi_label_classification");
  set_config("id2label", {{"0", "x"}, {"1", "y"}, {"2", "z"}});
  fill_weight("classifier.weight", 0);
  fill_weight("classifier.bias", 1);
  write("sets.tsv", "text\tlabels\na\tx,new\nb\t\n");
  const Outcome outcome = succeed("evaluate --model_name_or_path model --validation_file sets.tsv");
  EXPECT_THAT(outcome.err, HasSubstr("training never saw: 'new'"));
  // One hit, five false alarms and one miss; LexGLUE misses the second row's "no label" too.
  const json results = json::parse(outcome.out);
  EXPECT_DOUBLE_EQ(results["eval_micro_f1"].get<double>(), 2 / 8.0);
  EXPECT_DOUBLE_EQ(results["eval_macro_f1"].get<double>(), 2 / 3.0 / 4);
  EXPECT_DOUBLE_EQ(results["eval_lexglue_micro_f1"].get<double>(), 2 / 9.0);
  EXPECT_DOUBLE_EQ(results["eval_lexglue_macro_f1"].get<double>(), 2 / 3.0 / 5);
  EXPECT_NEAR(results["eval_loss"].get<double>(), std::log1p(std::exp(1)) - 1 / 6.0, 1e-12);
}

TEST_F(Sequences, HierarchicalLearnsTheOrderOfParagraphs) {
  write("documents.jsonl", R"({"text": ["a", "z"], "labels": ["rising"]}
                              {"text": ["z", "a"], "labels": ["falling"]}
                              {"text": ["a", "z", "a"], "labels": ["rising", "falling"]}
                              {"text": ["a"], "labels": []})");
  const json results = learn("--task multi_label --hierarchical", "documents.jsonl");
  EXPECT_EQ(results["eval_lexglue_macro_f1"], 1);
}

TEST_F(Sequences, HierarchicalCountsAndRemembersItsTruncation) {
  write("documents.jsonl", R"({"text": ["a b", "c"], "label": 1}
                              {"text": ["a b", "c", "d", "e"], "label": 2}
                              {"text": ["a b f", "c"], "label": 1}
                              {"text": [], "label": 2})");
  for (const std::string task : {"classification", "regression"}) {
    const Outcome training = train(
        "--hierarchical --max_segments 2 --max_seg_length 4 --train_file documents.jsonl "
        "--max_steps 1 --overwrite_output_dir --task " +
        task);
    EXPECT_THAT(training.err, HasSubstr("4 documents, 2 truncated: 2 paragraphs dropped after the "
                                        "first 2, and 1 cut to 4 tokens"));
    EXPECT_EQ(read_json("out/train_results.json")["truncated_samples"], 2);
    EXPECT_EQ(json_lines(read("out/metrics.jsonl")).back()["tokens"], 3 * 7 + 2);
    auto lines = predict("documents.jsonl --per_device_eval_batch_size 1");
    for (json& line : lines) line.erase("line");
    ASSERT_EQ(lines.size(), 4);
    EXPECT_EQ(lines[0], lines[1]);
    EXPECT_EQ(lines[0], lines[2]);
    EXPECT_NE(lines[0], lines[3]);
  }
}

}  // namespace
}  // namespace mezzo::test
