#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <numeric>
#include <string>
#include <vector>

#include "cli/process.h"

namespace mezzo::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

constexpr int kTopics = 12;

// Query i is the i-th letter and its passage another letter, so only training can match them.
json passage(int topic) {
  return {{"docid", std::format("d{}", topic)},
          {"title", std::string(1, static_cast<char>('z' - topic))},
          {"text", std::string(1 + (topic % 3), '.')}};
}

double dot(const json& a, const json& b) {
  const auto left = a.at("embedding").get<std::vector<double>>();
  const auto right = b.at("embedding").get<std::vector<double>>();
  return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
}

class Retrieval : public Workspace {
 protected:
  static constexpr const char* kRetrieve = " --task retrieval --model_name_or_path model ";

  Retrieval() {
    std::string queries;
    std::string corpus;
    for (int topic = 0; topic < kTopics; ++topic) {
      const json record{{"query", std::string(1, static_cast<char>('a' + topic))},
                        {"positive_passages", json::array({passage(topic)})},
                        {"negative_passages", json::array({passage((topic + 1) % kTopics)})}};
      queries += record.dump() + "\n";
      corpus += passage(topic).dump() + "\n";
    }
    write("queries.jsonl", queries);
    write("corpus.jsonl", corpus);
  }
};

TEST_F(Retrieval, LearnsWithGradientCachingAndRemembersHowToEmbed) {
  const Outcome training =
      succeed(std::string("train") + kRetrieve +
              "--train_file queries.jsonl --validation_file queries.jsonl --output_dir out --fp16 "
              "--pooling mean --normalize --temperature 0.1 --grad_cache --gc_p_chunk_size 5 "
              "--per_device_train_batch_size 12 --learning_rate 3e-3 --max_steps 40");
  EXPECT_THAT(training.err, HasSubstr("24 passages, 0 truncated to 80 tokens"));
  const json results = read_json("out/eval_results.json");
  EXPECT_EQ(results["eval_samples"], kTopics);
  EXPECT_EQ(results["eval_ndcg_at_10"], 1);
  EXPECT_EQ(results["eval_mrr_at_10"], 1);

  const Outcome again =
      succeed("evaluate --model_name_or_path out --validation_file queries.jsonl --fp16");
  EXPECT_EQ(json::parse(again.out), results);
}

TEST_F(Retrieval, ScoresAPlainEncoderAsItsEmbeddingsDo) {
  const std::string flags = std::string(kRetrieve) + "--fp32 --pooling mean --normalize ";
  const std::string all = read("corpus.jsonl");
  write("partial.jsonl", all.substr(all.find('\n') + 1));  // Without the first query's positive.
  const auto passages = json_lines(succeed("predict --test_file corpus.jsonl" + flags).out);
  const auto queries = json_lines(
      succeed("predict --test_file queries.jsonl --corpus_file partial.jsonl" + flags).out);
  ASSERT_EQ(passages.size(), kTopics);
  ASSERT_EQ(queries.size(), kTopics);
  EXPECT_EQ(passages[3]["id"], "d3");
  EXPECT_FALSE(passages[3].contains("hits"));

  double ndcg = 0;
  double mrr = 0;
  double loss = 0;
  for (int topic = 0; topic < kTopics; ++topic) {
    const auto score = [&](int other) { return dot(queries[topic], passages[other]); };
    std::vector<int> order(kTopics - 1);
    std::iota(order.begin(), order.end(), 1);
    std::ranges::sort(order, std::ranges::greater(), score);
    const json& hits = queries[topic].at("hits");
    ASSERT_EQ(hits.size(), order.size());
    for (int rank = 1; rank < kTopics; ++rank) {
      const int found = order[rank - 1];
      EXPECT_EQ(hits[rank - 1]["id"], passages[found]["id"]);
      EXPECT_NEAR(hits[rank - 1]["score"].get<double>(), score(found), 1e-6);
      if (found != topic || rank > 10) continue;
      ndcg += 1 / std::log2(rank + 1);
      mrr += 1.0 / rank;
    }
    // The batch holds every passage twice, and the second copy of a query's positive is masked.
    double sum = 0;
    for (int other = 0; other < kTopics; ++other) {
      sum += (other == topic ? 1 : 2) * std::exp(score(other) / 0.5);
    }
    loss += std::log(sum) - (score(topic) / 0.5);
  }

  const Outcome outcome = succeed(
      "evaluate --validation_file queries.jsonl --corpus_file partial.jsonl --temperature 0.5 "
      "--per_device_eval_batch_size 12" +
      flags);
  EXPECT_THAT(outcome.err, HasSubstr("1 of 12 positives are not in partial.jsonl"));
  const json results = json::parse(outcome.out);
  EXPECT_NEAR(results["eval_ndcg_at_10"].get<double>(), ndcg / kTopics, 1e-12);
  EXPECT_NEAR(results["eval_mrr_at_10"].get<double>(), mrr / kTopics, 1e-12);
  EXPECT_NEAR(results["eval_recall_at_100"].get<double>(), 11.0 / kTopics, 1e-12);
  EXPECT_NEAR(results["eval_loss"].get<double>(), loss / kTopics, 1e-5);
}

TEST_F(Retrieval, StopsIfNoBatchHasANegative) {
  write("pairs.csv", "query,passage\na,z\nb,y\n");
  const Outcome outcome = run(std::string("train --train_file pairs.csv --output_dir out") +
                              kRetrieve + "--per_device_train_batch_size 1");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("raise --per_device_train_batch_size"));
}

TEST_F(Retrieval, MaxSeqLengthSetsBothLengths) {
  const std::string evaluate = std::string("evaluate --validation_file queries.jsonl") + kRetrieve;
  EXPECT_THAT(succeed(evaluate + "--max_seq_length 4").err,
              HasSubstr("0 truncated to 4 tokens; 24 passages, 16 truncated to 4 tokens"));
}

TEST_F(Retrieval, NamesAWrongFlag) {
  const std::string evaluate = std::string("evaluate --validation_file queries.jsonl") + kRetrieve;
  const Outcome pooling = run(evaluate + "--pooling max");
  EXPECT_EQ(pooling.status, 2);
  EXPECT_THAT(pooling.err, HasSubstr("--pooling must be cls or mean"));
  const Outcome length = run(evaluate + "--passage_max_len 81");
  EXPECT_EQ(length.status, 2);
  EXPECT_THAT(length.err, HasSubstr("--passage_max_len is 81, but model takes at most 80"));
}

}  // namespace
}  // namespace mezzo::test
