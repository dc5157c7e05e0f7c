// How the command reads data files, and what it says about them.

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "cli/process.h"

namespace mezzo::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;

// The small BERT knows the letters a to z, each as one token, and no digits.
class Reading : public Workspace {
 protected:
  static std::string one_step(const std::string& task, const std::string& file) {
    return "train --model_name_or_path model --output_dir out --overwrite_output_dir --max_steps 1 "
           "--task " +
           task + " --train_file " + file + " ";
  }

  // The message of a command that must stop before any work.
  std::string refusal_to_train(const std::string& line) const {
    std::string messages = refusal(line);
    EXPECT_FALSE(has("out/model.safetensors"));
    return messages;
  }

  // [line, id] for each prediction, with null for no id.
  json places(const std::string& flags) const {
    json found = json::array();
    for (const json& line : json_lines(succeed("predict --model_name_or_path out " + flags).out)) {
      found.push_back({line.at("line"), line.value("id", json())});
    }
    return found;
  }
};

TEST_F(Reading, TakesAnEncodingByName) {
  write("old.csv", "text,label\na b,\xE0\xE4\nc d,\xF0\xE0\xE9\n");
  const std::string line = one_step("classification", "old.csv");
  EXPECT_THAT(refusal_to_train(line), AllOf(HasSubstr("old.csv:2"), HasSubstr("--encoding")));
  succeed(line + "--encoding windows-1251");
  EXPECT_EQ(read_json("out/config.json")["id2label"], (json{{"0", "ад"}, {"1", "рай"}}));
}

TEST_F(Reading, TheFlagsOfAnErrorCanBePasted) {
  write("pairs.csv", "one,other,how near\na b c,d e f g,near\na b c,h i j,far\n");
  const std::string line = one_step("classification", "pairs.csv");
  const std::string error = refusal_to_train(line);
  const size_t flags = error.rfind("--header True");
  ASSERT_NE(flags, std::string::npos) << error;
  const Outcome pasted = succeed(line + error.substr(flags, error.find('\n', flags) - flags));
  EXPECT_THAT(pasted.err, HasSubstr("2 pairs"));
  // Two pairs with [CLS] and two [SEP] each.
  EXPECT_EQ(json_lines(read("out/metrics.jsonl")).back()["tokens"], (3 + 4 + 3) + (3 + 3 + 3));
}

TEST_F(Reading, AFolderRemembersThatProseIsLeftOut) {
  write("titled.csv", "title,text,label\na b c,d e,x\nf g h,i j,y\n");
  const std::string line = one_step("classification", "titled.csv");
  EXPECT_THAT(refusal_to_train(line), HasSubstr("--text_pair_column_name title"));
  succeed(line + "--text_pair_column_name none");
  EXPECT_EQ(places("--test_file titled.csv").size(), 2);

  write("pairs.csv", "premise,hypothesis\na,b\n");
  succeed(one_step("classification", "train.csv"));
  EXPECT_THAT(run("predict --model_name_or_path out --test_file pairs.csv").err,
              HasSubstr("holds pairs of texts, but training used single ones"));
}

TEST_F(Reading, EachPredictionHasItsLineAndId) {
  write("tags.conll", "a B-x\nb O\n");
  write("queries.csv", "query,passage\na,b\nc,d\n");
  write("texts.jsonl", R"({"id": 7, "text": "a [MASK]"}

                          {"id": "b\"", "text": "c d"}
                          {"text": "e"})");
  const json expected = json::parse(R"([[1, 7], [3, "b\""], [4, null]])");
  for (const auto& [task, file] : std::vector<std::pair<std::string, std::string>>{
           {"classification", "train.csv"}, {"ner", "tags.conll"}, {"mlm", "train.csv"}}) {
    succeed(one_step(task, file));
    EXPECT_EQ(places("--test_file texts.jsonl --per_device_eval_batch_size 2"), expected) << task;
  }
  // A retriever's ids are strings, as in its hits.
  succeed(one_step("retrieval", "queries.csv"));
  EXPECT_EQ(places("--test_file texts.jsonl"), json::parse(R"([[1, "7"], [3, "b\""], [4, null]])"));

  use_model("t5_gated");
  write("pairs.csv", "source,target\nthe dog,a dog\n");
  write("quotes.csv", "id,text\nx1,\"the dog\nis a dog\"\nx2,a dog\n");
  succeed(one_step("seq2seq", "pairs.csv"));
  EXPECT_EQ(places("--test_file quotes.csv --max_target_length 2"),
            json::parse(R"([[2, "x1"], [4, "x2"]])"));
}

TEST_F(Reading, CountsUnknownTokensUpToAFifth) {
  write("fifth.csv", "text,label\na b c d e,x\nf 7 g € h,y\n");
  const Outcome outcome =
      succeed(one_step("classification", "fifth.csv") + "--validation_file fifth.csv");
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("fifth.csv:3: 2 of the 10 tokens"), HasSubstr("\"7€\"")));
  const json results = read_json("out/train_results.json");
  EXPECT_EQ(results["unknown_tokens"], 2);
  EXPECT_EQ(results["unknown_characters"], "7€");
  EXPECT_EQ(json::parse(outcome.out)["eval_unknown_tokens"], 2);
}

TEST_F(Reading, EveryTaskStopsOnMoreUnknownTokens) {
  write("texts.csv", "text,label\na b c,x\nα β,y\n");
  write("tags.conll", "a O\n\nα B-x\n");
  write("queries.csv", "query,passage\na b c d e f g h i,j\nk l m,α β\n");
  const auto stops = [](const char* line) {
    return AllOf(HasSubstr(line), HasSubstr("over a fifth"));
  };
  EXPECT_THAT(refusal_to_train(one_step("classification", "texts.csv")),
              stops("texts.csv:3: 2 of the 5"));
  EXPECT_THAT(refusal_to_train(one_step("mlm", "texts.csv")), stops("texts.csv:3: 2 of the 5"));
  EXPECT_THAT(refusal_to_train(one_step("ner", "tags.conll")), stops("tags.conll:3: 1 of the 2"));
  EXPECT_THAT(refusal_to_train(one_step("retrieval", "queries.csv")),
              stops("queries.csv:3: 2 of the 3"));

  // The whole target is one unknown token after a word's start, and the source must not hide it.
  use_model("t5_gated");
  write("pairs.csv", "source,target\nthe dog is a dog the dog is a dog,ฉันรักหมา\n");
  EXPECT_THAT(refusal_to_train(one_step("seq2seq", "pairs.csv")),
              stops("1 of the 2 tokens in the file's targets"));
}

TEST_F(Reading, StopsWhereTheResultWouldBeWrong) {
  write("reused.csv", "query,docid,passage\na,1,z\nb,1,y\n");
  EXPECT_THAT(refusal_to_train(one_step("retrieval", "reused.csv")),
              HasSubstr("reused.csv:3: the id \"1\" has another text on line 2"));
  write("queries.csv", "query,passage\na,z\nb,y\n");
  write("corpus.txt", "c d\ne f\n");
  EXPECT_THAT(refusal_to_train(one_step("retrieval", "queries.csv") +
                               "--validation_file queries.csv --corpus_file corpus.txt"),
              HasSubstr("none of the positives is in corpus.txt"));
  write("whole.csv", "text,label\na,x\nb c d e f,y\n");
  EXPECT_THAT(refusal_to_train(one_step("classification", "whole.csv") +
                               "--hierarchical --max_seg_length 4"),
              HasSubstr("whole.csv:3: no text is a list"));
}

}  // namespace
}  // namespace mezzo::test
