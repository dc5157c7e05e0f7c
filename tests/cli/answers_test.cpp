// Answers, reranking, entities in raw text and weighted losses, through the command.

#include <gmock/gmock.h>

#include <cmath>
#include <format>
#include <random>
#include <string>
#include <vector>

#include "cli/process.h"

namespace mezzo::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;

class Answers : public Workspace {
 protected:
  static constexpr const char* kStep =
      "train --model_name_or_path model --train_file data --output_dir out --overwrite_output_dir "
      "--fp32 ";

  std::vector<json> predict(const std::string& records, const std::string& model = "out") const {
    write("test", records);
    return json_lines(succeed("predict --fp32 --test_file test --model_name_or_path " + model).out);
  }

  double first_loss(const std::string& flags) const {
    succeed(kStep + flags + " --max_steps 1");
    return read_json("out/train_results.json")["train_loss"];
  }
};

// In SQuAD 2's own form. The answer is "x y", which every fourth context lacks.
json squad(int questions, unsigned seed) {
  std::mt19937 random(seed);
  json paragraphs;
  for (int i = 0; i < questions; ++i) {
    const auto letters = [&](size_t count) {
      std::string text;
      while (text.size() < 2 * count) text += {static_cast<char>('a' + random() % 8), ' '};
      return text;
    };
    const std::string before = letters(random() % 20);
    json answers = json::array();
    if (i % 4 != 0) answers.push_back({{"text", "x y"}, {"answer_start", before.size()}});
    const json question{{"id", std::format("q{}", i)}, {"question", "w"}, {"answers", answers}};
    paragraphs.push_back(
        {{"context", before + (answers.empty() ? "" : "x y ") + letters(1 + random() % 9)},
         {"qas", json::array({question})}});
  }
  return {{"version", "v2.0"},
          {"data", json::array({{{"title", "t"}, {"paragraphs", paragraphs}}})}};
}

TEST_F(Answers, AreLearntAndFoundAcrossWindows) {
  write("data", squad(80, 1).dump());
  write("dev.json", squad(20, 2).dump(1));
  const Outcome training =
      succeed(std::string(kStep) +
              "--task question_answering --validation_file dev.json --max_seq_length 14 "
              "--doc_stride 3 --learning_rate 5e-3 --num_train_epochs 12");
  const json results = json::parse(training.out);
  EXPECT_EQ(results["eval_exact_match"], 100);
  EXPECT_EQ(results["eval_f1"], 100);
  EXPECT_EQ(results["eval_samples"], 20);

  // "é" is two bytes, and the tokenizer reads it as "e".
  const auto lines =
      predict(R"({"id": "one", "question": "w", "context": "é é a b c d e f g h a b c d  X  y a"}
{"id": "two", "question": "w", "context": "a b c"}
{"id": "three", "question": "w", "context": ""})");
  ASSERT_EQ(lines.size(), 3);
  EXPECT_EQ(lines[0]["id"], "one");
  EXPECT_EQ(lines[0]["answer"], "X  y");
  EXPECT_EQ(lines[0]["start"], 29);
  EXPECT_EQ(lines[0]["end"], 33);
  EXPECT_GT(lines[0]["score"], 0.5);
  EXPECT_EQ(lines[1]["answer"], "");
  EXPECT_EQ(lines[2]["answer"], "");
}

TEST_F(Answers, EveryFormOfARecordGivesOneLoss) {
  const std::string start = R"({"question": "w", "context": "é b c d e", )";
  std::vector<double> losses;
  for (const std::string& record : std::vector<std::string>{
           start + R"("title": "t u", "answers": {"text": ["c d", "d"], "answer_start": [4, 6]}})",
           start + R"("answers": [{"text": " c d", "answer_start": 3}]})",
           start + R"("answer": "c d"})",
           "question,context,answer,answer_start\r\nw,\"é\r\nb c d e\",c d,5\r\n",
           "question,context,answer,answer_start\r\nw,é b c d e,c d,4.0\r\n",
           start + R"("answer": "b"})"}) {
    write("data", record);
    losses.push_back(first_loss("--task question_answering"));
  }
  const double other = losses.back();
  losses.pop_back();
  EXPECT_THAT(losses, testing::Each(AllOf(losses.front(), testing::Ne(other))));
}

TEST_F(Answers, MustBeWhereTheyAreSaidToBe) {
  const auto refusal_of = [&](const std::string& answers) {
    write("data", R"({"question": "w", "context": "a", "answers": "a"}
{"question": "w", "context": "é b c b", "answers": )" +
                      answers + "}");
    return refusal(std::string(kStep) + "--task question_answering");
  };
  EXPECT_THAT(refusal_of(R"([{"text": "c", "answer_start": 5}])"),
              AllOf(HasSubstr("data:2"), HasSubstr("has it at 4")));
  EXPECT_THAT(refusal_of(R"([{"text": "z", "answer_start": 0}])"), HasSubstr("does not have"));
  EXPECT_THAT(refusal_of(R"("b")"), HasSubstr("more than once"));
  EXPECT_THAT(refusal_of("null"), HasSubstr("empty list"));
  EXPECT_THAT(
      refusal("predict --task question_answering --model_name_or_path model --test_file data"),
      HasSubstr("no head for answers"));
}

TEST_F(Answers, RerankingTakesPairsOrRetrievalsRecords) {
  write(
      "data",
      R"({"query": "a", "positive_passages": [{"title": "x", "text": "y"}], "negative_passages": ["b c", "d"]}
{"query": "b", "positive_passages": ["y x"], "negative_passages": ["e"]})");
  write("pairs.csv", "query,passage,label\na,x y,1\na,b c,0\na,d,0\nb,y x,1\nb,e,0\n");
  const json results = json::parse(
      succeed(std::string(kStep) +
              "--task reranking --validation_file data --learning_rate 5e-3 --max_steps 30")
          .out);
  EXPECT_EQ(results["eval_mrr_at_10"], 1);
  EXPECT_EQ(
      json::parse(
          succeed("evaluate --fp32 --model_name_or_path out --validation_file pairs.csv").out),
      results);

  const std::vector<double> labels{1, 0, 0, 1, 0};
  const auto lines = predict(read("pairs.csv"));
  ASSERT_EQ(lines.size(), labels.size());
  double loss = 0;
  for (size_t i = 0; i < labels.size(); ++i) {
    const double score = lines[i]["score"];
    EXPECT_NEAR(score, 1 / (1 + std::exp(-lines[i]["logit"].get<double>())), 1e-12);
    loss -= std::log(labels[i] == 1 ? score : 1 - score) / 5;
  }
  EXPECT_NEAR(results["eval_loss"], loss, 1e-6);

  // As sentence-transformers publishes a cross-encoder. Its task is clear, and its head is kept.
  std::filesystem::remove_all(path() / "model");
  std::filesystem::rename(path() / "out", path() / "model");
  std::filesystem::remove(path() / "model/mezzo.json");
  set_config("problem_type", nullptr);
  set_config("sentence_transformers", json::object());
  EXPECT_NEAR(first_loss(""), loss, 1e-5);
  set_config("sentence_transformers", nullptr);
  write("model/config_sentence_transformers.json", R"({"model_type": "CrossEncoder"})");
  write("data",
        "text,query,relevance\nx y,a,True\nb c,a,False\nd,a,False\ny x,b,True\ne,b,False\n");
  EXPECT_NEAR(first_loss(""), loss, 1e-5);

  write("data", "query,passage,label\na,b,1\na,c,3\n");
  EXPECT_THAT(refusal(kStep), AllOf(HasSubstr("data:3"), HasSubstr("from 0 to 1")));
  write("data", "query,positive\na,b\nc,d\n");
  EXPECT_THAT(refusal(kStep), HasSubstr("nothing to rank"));
}

std::string tagged_phrases(unsigned seed) {
  std::mt19937 random(seed);
  const std::vector<std::string> phrases{"e O\n", ", O\n", ". O\n", "pq B-PER\nr I-PER\n",
                                         "x B-LOC\n"};
  std::string sentences;
  for (int i = 0; i < 800; ++i)
    sentences += phrases[random() % phrases.size()] + (i % 8 == 7 ? "\n" : "");
  return sentences;
}

TEST_F(Answers, EntitiesHaveTheirPlacesInRawText) {
  write("data", tagged_phrases(1));
  succeed(std::string(kStep) + "--task ner --learning_rate 5e-3 --num_train_epochs 5");

  json line = predict(R"({"text": "é  pq r,e ,x."})").at(0);
  EXPECT_EQ(line["tags"], json({"O", "B-PER", "I-PER", "B-LOC"}));
  for (json& entity : line["entities"]) {
    EXPECT_THAT(entity["score"].get<double>(), AllOf(testing::Gt(0.5), testing::Le(1)));
    entity.erase("score");
  }
  EXPECT_EQ(line["entities"], json::parse(R"([{"text": "pq r", "type": "PER", "start": 3, "end": 7},
                                              {"text": "x", "type": "LOC", "start": 11, "end": 12}])"));
  EXPECT_EQ(predict(R"({"tokens": ["é", "pq", "r"]})").at(0)["entities"][0]["start"], 2);
}

TEST_F(Answers, TheReportScoresEachClass) {
  write("data", read("train.csv"));
  // The model takes "a b" for early and "x y" for late, and has never seen <i>.
  write("dev", "text,label\na b,early\na b,early\nx y,early\nx y,late\nx y,<i>\n");
  const Outcome training =
      succeed(std::string(kStep) +
              "--task classification --validation_file dev --learning_rate 5e-3 --max_steps 40");
  EXPECT_EQ(read_json("out/confusion.json"),
            json::parse(
                R"({"early": {"early": 2, "late": 1}, "late": {"late": 1}, "<i>": {"late": 1}})"));
  EXPECT_FALSE(json::parse(training.out).contains("confusion"));
  EXPECT_THAT(read("out/report.html"),
              AllOf(HasSubstr("<th>early</th><td>1</td><td>0.667</td><td>0.8</td><td>3</td>"),
                    HasSubstr("<th>late</th><td>0.333</td><td>1</td><td>0.5</td><td>1</td>"),
                    HasSubstr("<th>&lt;i&gt;</th>"), HasSubstr("Confusion matrix")));
}

TEST_F(Answers, SmoothingAndWeightsFollowTheirFormulas) {
  write("data", "text,label\na,x\nb,x\nc,x\nd,y\n");
  succeed(std::string(kStep) + "--task classification --learning_rate 1e-2 --max_steps 2");
  std::filesystem::remove_all(path() / "model");
  std::filesystem::rename(path() / "out", path() / "model");
  std::vector<double> own;  // The loss of each row's label, and of the other class.
  std::vector<double> other;
  for (const json& line : predict(read("data"), "model")) {
    const double margin = (line["logits"][0].get<double>() - line["logits"][1].get<double>()) *
                          (own.size() < 3 ? 1 : -1);
    own.push_back(std::log1p(std::exp(-margin)));
    other.push_back(std::log1p(std::exp(margin)));
  }
  const double of_x = own[0] + own[1] + own[2];
  const double wrong = other[0] + other[1] + other[2] + other[3];
  EXPECT_NEAR(first_loss("--label_smoothing_factor 0.2"), (0.9 * (of_x + own[3]) + 0.1 * wrong) / 4,
              1e-5);
  EXPECT_NEAR(first_loss("--class_weights balanced"), (of_x / 3 + own[3]) / 2, 1e-5);
  EXPECT_NEAR(first_loss("--class_weights y=5"), (of_x + 5 * own[3]) / 8, 1e-5);
  EXPECT_NEAR(first_loss("--class_weights y=5 --label_smoothing_factor 0.2"),
              (0.9 * (of_x + 5 * own[3]) + 0.1 * (wrong + 4 * other[3])) / 8, 1e-5);
  EXPECT_THAT(refusal(std::string(kStep) + "--class_weights z=2"),
              HasSubstr("the classes are x, y"));
  EXPECT_THAT(refusal(std::string(kStep) + "--task regression --label_smoothing_factor 0.1"),
              HasSubstr("not an option of"));
}

}  // namespace
}  // namespace mezzo::test
