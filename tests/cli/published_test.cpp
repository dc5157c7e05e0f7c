// What a published checkpoint says about itself, through the command.

#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>
#include <format>
#include <string>
#include <vector>

#include "cli/process.h"

namespace mezzo::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

constexpr double kTolerance = 2e-5;

// The cases are those of scripts/make_published_fixtures.py.
class SentenceModel : public Workspace {
 protected:
  SentenceModel() { write("pairs.csv", "query,passage\na,z\nb,y\n"); }

  static std::vector<json> cases() {
    return json_lines(read_file(fixture("published/sentences.jsonl")));
  }

  void publish(const json& expected) const {
    use_model("bert_gelu");
    for (const auto& [name, content] : expected.at("files").items()) {
      write("model/" + name, content.dump());
    }
    write("model/2_Dense/model.safetensors", read_file(fixture("published/dense.safetensors")));
    std::string queries;
    std::string corpus;
    std::string lines;
    for (const json& text : expected.at("texts")) {
      queries += json{{"query", text}}.dump() + "\n";
      corpus += json{{"passage", text}}.dump() + "\n";
      lines += text.get<std::string>() + "\n";
    }
    write("queries.jsonl", queries);
    write("passages.jsonl", corpus);
    write("plain.txt", lines);
  }

  std::vector<json> predict(const std::string& model, const std::string& flags) const {
    return json_lines(
        succeed(std::format("predict --fp32 --model_name_or_path {} --test_file {}", model, flags))
            .out);
  }

  static void expect_vectors(const std::vector<json>& lines, const json& expected,
                             const char* kind) {
    ASSERT_EQ(lines.size(), expected.at(kind).size());
    for (size_t row = 0; row < lines.size(); ++row) {
      const json& embedding = lines[row].at("embedding");
      ASSERT_EQ(embedding.size(), expected.at("width"));
      for (size_t i = 0; i < expected[kind][row].size(); ++i) {
        EXPECT_NEAR(embedding[i], expected[kind][row][i], kTolerance) << kind;
      }
    }
  }

  void expect_search(const std::string& model, const json& expected) const {
    const auto found = predict(model, "queries.jsonl --corpus_file passages.jsonl");
    expect_vectors(found, expected, "queries");
    for (size_t row = 0; row < found.size(); ++row) {
      for (const json& hit : found[row].at("hits")) {
        const double score = expected["scores"][row][std::stoi(hit["id"].get<std::string>()) - 1];
        EXPECT_NEAR(hit["score"], score, kTolerance * std::max(score, 1.0));
      }
    }
  }
};

TEST_F(SentenceModel, GivesTheVectorsAndScoresOfSentenceTransformersWithNoFlag) {
  for (const json& expected : cases()) {
    SCOPED_TRACE(expected.at("files").dump());
    publish(expected);
    expect_search("model", expected);
    expect_vectors(predict("model", "passages.jsonl"), expected, "passages");
    expect_vectors(predict("model", "plain.txt"), expected, "plain");

    // A step too small to move a weight.
    succeed(
        "train --model_name_or_path model --train_file pairs.csv --output_dir out --max_steps 1 "
        "--learning_rate 1e-20 --overwrite_output_dir");
    expect_search("out", expected);
    const bool scores_dots = expected["files"].dump().find("\"dot\"") != std::string::npos;
    EXPECT_EQ(read_json("out/mezzo.json")["temperature"], scores_dots ? 1 : 0.05);
  }
}

TEST_F(SentenceModel, MayNameItsSettingsAfterItsEncoder) {
  publish(cases().front());
  write("model/sentence_bert_config.json", R"({"max_seq_length": 3})");
  const auto cut = predict("model", "passages.jsonl");
  ASSERT_NE(predict("model", "passages.jsonl --max_seq_length 80"), cut);
  std::filesystem::rename(path() / "model/sentence_bert_config.json",
                          path() / "model/sentence_distilbert_config.json");
  EXPECT_EQ(predict("model", "passages.jsonl"), cut);
}

TEST_F(SentenceModel, TheFirstReleasesSettingsAndFlagsComeBeforeItsFiles) {
  publish(cases()[1]);
  const auto flagged = predict("model",
                               "queries.jsonl --corpus_file passages.jsonl --pooling cls "
                               "--normalize false --query_prefix '' --passage_prefix '' "
                               "--query_max_len 5 --passage_max_len 30");
  write("model/mezzo.json", R"({"format_version": 1, "task": "retrieval", "pooling": "cls",
      "normalize": false, "temperature": 2.0, "query_max_len": 5, "passage_max_len": 30})");
  EXPECT_EQ(predict("model", "queries.jsonl --corpus_file passages.jsonl"), flagged);

  succeed("train --model_name_or_path model --train_file pairs.csv --output_dir out --max_steps 1");
  EXPECT_EQ(read_json("out/mezzo.json")["temperature"], 2);
  EXPECT_EQ(read_json("out/config_sentence_transformers.json")["similarity_fn_name"], "dot");
  EXPECT_EQ(read_json("out/sentence_bert_config.json"),
            json({{"max_seq_length", 30}, {"query_length", 5}, {"do_lower_case", false}}));
}

TEST_F(SentenceModel, ResumesAndKeepsTheBestOfItsDenseModule) {
  publish(cases().back());
  const std::string flags =
      "train --model_name_or_path model --train_file pairs.csv --validation_file pairs.csv "
      "--max_steps 4 --learning_rate 1e-2 --eval_strategy steps --eval_steps 2 --save_steps 2 ";
  succeed(flags + "--output_dir whole");
  succeed(flags + "--output_dir resumed --resume_from_checkpoint whole/checkpoint-2");
  const std::string dense = "/2_Dense/model.safetensors";
  EXPECT_TRUE(read("resumed" + dense) == read("whole" + dense));
  EXPECT_FALSE(read("whole/checkpoint-2" + dense) == read("whole" + dense));

  // Every evaluation has the same recall, so the first is the best.
  succeed(flags +
          "--output_dir best --load_best_model_at_end --metric_for_best_model recall_at_100");
  EXPECT_TRUE(read("best" + dense) == read("whole/checkpoint-2" + dense));
}

class PublishedModel : public Workspace {};

TEST_F(PublishedModel, NamesTheTaskToTrainUnlessItIsOnlyPretrained) {
  const std::string line =
      "train --model_name_or_path model --train_file train.csv --max_steps 1 --output_dir ";
  succeed(line + "out");
  EXPECT_EQ(read_json("out/mezzo.json")["task"], "classification");
  set_config("architectures", {"BertForMaskedLM"});
  const Outcome pretrained = run(line + "other");
  EXPECT_EQ(pretrained.status, 2);
  EXPECT_THAT(pretrained.err, HasSubstr("Pass --task classification"));
}

TEST_F(PublishedModel, IsCutToItsTokenizersLengthWhichIsSavedAgain) {
  const std::string predict = "predict --model_name_or_path model --test_file dev.csv ";
  const std::string cut = succeed(predict + "--max_seq_length 4").out;
  EXPECT_NE(succeed(predict).out, cut);
  write("model/tokenizer_config.json", R"({"model_max_length": 4})");
  EXPECT_EQ(succeed(predict).out, cut);

  train("--max_steps 1 --max_seq_length 9");
  EXPECT_EQ(read_json("out/tokenizer_config.json")["model_max_length"], 9);
}

}  // namespace
}  // namespace mezzo::test
