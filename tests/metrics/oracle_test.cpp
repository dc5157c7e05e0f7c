// The cases that scripts/make_metric_fixtures.py recorded.
#include <gmock/gmock.h>

#include <cmath>
#include <sstream>

#include <nlohmann/json.hpp>

#include "metrics/words.h"
#include "mezzo/metrics/classification.h"
#include "mezzo/metrics/entities.h"
#include "mezzo/metrics/generation.h"
#include "mezzo/metrics/ranking.h"
#include "mezzo/metrics/regression.h"
#include "support/files.h"

namespace mezzo::metrics {
namespace {

using nlohmann::json;

void for_each_case(const std::string& name, void (*check)(const json&)) {
  std::istringstream lines(test::read_file(test::fixture("metrics/" + name + ".jsonl")));
  int count = 0;
  for (std::string line; std::getline(lines, line); ++count) {
    SCOPED_TRACE(line);
    check(json::parse(line));
  }
  EXPECT_GT(count, 0);
}

void expect_score(double score, const json& expected) {
  EXPECT_THAT(score, testing::NanSensitiveDoubleNear(
                         expected.is_null() ? std::nan("") : expected.get<double>(), 1e-12));
}

void expect_scores(const MatchScores& scores, const json& expected) {
  expect_score(scores.precision, expected.at(0));
  expect_score(scores.recall, expected.at(1));
  expect_score(scores.f1, expected.at(2));
  EXPECT_EQ(scores.support, expected.at(3).get<int64_t>());
}

TEST(Oracle, ClassificationAsScikitLearn) {
  for_each_case("classification", [](const json& c) {
    const ClassificationScores scores = classification(c.at("actual"), c.at("predicted"));
    expect_score(scores.accuracy, c.at("accuracy"));
    expect_score(scores.macro_f1, c.at("macro_f1"));
    expect_score(scores.matthews, c.at("matthews"));
  });
}

TEST(Oracle, MultiLabelAsScikitLearn) {
  for_each_case("multi_label", [](const json& c) {
    const auto scores = multi_label(c.at("actual"), c.at("predicted"), c.at("num_labels"));
    expect_score(scores.micro_f1, c.at("micro_f1"));
    expect_score(scores.macro_f1, c.at("macro_f1"));
    expect_score(scores.lexglue_micro_f1, c.at("lexglue_micro_f1"));
    expect_score(scores.lexglue_macro_f1, c.at("lexglue_macro_f1"));
  });
}

TEST(Oracle, RegressionAsSciPy) {
  for_each_case("regression", [](const json& c) {
    const RegressionScores scores = regression(c.at("actual"), c.at("predicted"));
    expect_score(scores.mse, c.at("mse"));
    expect_score(scores.pearson, c.at("pearson"));
    expect_score(scores.spearman, c.at("spearman"));
  });
}

TEST(Oracle, EntitiesAsSeqeval) {
  for_each_case("entities", [](const json& c) {
    const EntityScores scores = entities(c.at("actual"), c.at("predicted"));
    expect_scores(scores.overall, c.at("overall"));
    ASSERT_EQ(scores.by_type.size(), c.at("by_type").size());
    for (const auto& [type, own] : scores.by_type) expect_scores(own, c.at("by_type").at(type));
  });
}

TEST(Oracle, RankingAsTrecEval) {
  for_each_case("ranking", [](const json& c) {
    std::vector<Ranking> queries;
    for (const json& query : c.at("queries")) {
      queries.push_back({query.at("ranked"), query.at("relevant"), query.at("gains")});
    }
    const RankingScores scores = ranking(queries, c.at("k"));
    expect_score(scores.ndcg, c.at("ndcg"));
    expect_score(scores.mrr, c.at("mrr"));
    expect_score(scores.recall, c.at("recall"));
  });
}

TEST(Oracle, WordsAsSacreBleuAndCaseAsPython) {
  for_each_case("words", [](const json& c) {
    const std::string text = c.at("text");
    EXPECT_EQ(tokenize_13a(text), c.at("words").get<Words>());
    EXPECT_EQ(lower_case(text), c.at("lower").get<std::string>());
  });
}

TEST(Oracle, BleuAsSacreBleu) {
  for_each_case("bleu", [](const json& c) {
    expect_score(bleu(c.at("predictions"), c.at("references")), c.at("bleu"));
  });
}

}  // namespace
}  // namespace mezzo::metrics
