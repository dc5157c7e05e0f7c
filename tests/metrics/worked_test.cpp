// Examples worked out from the definitions, and input that cannot be scored.
#include <gmock/gmock.h>

#include <cmath>

#include "io/files/helpers.h"
#include "mezzo/metrics/answers.h"
#include "mezzo/metrics/classification.h"
#include "mezzo/metrics/entities.h"
#include "mezzo/metrics/generation.h"
#include "mezzo/metrics/ranking.h"
#include "mezzo/metrics/regression.h"

namespace mezzo::metrics {
namespace {

using test::fails_with;
using testing::FieldsAre;
using testing::IsNan;

constexpr double kRounding = 1e-12;

double sentence_sari(const std::string& source, const std::string& prediction,
                     const std::vector<std::string>& references) {
  return sari({source}, {prediction}, {references});
}

TEST(Classification, TwoClasses) {
  // 3 true positives, 2 false negatives, 1 false positive, 4 true negatives.
  const auto scores =
      classification({1, 1, 1, 1, 1, 0, 0, 0, 0, 0}, {1, 1, 1, 0, 0, 1, 0, 0, 0, 0});
  EXPECT_DOUBLE_EQ(scores.accuracy, 0.7);
  EXPECT_DOUBLE_EQ(scores.macro_f1, (6.0 / 9 + 8.0 / 11) / 2);
  EXPECT_DOUBLE_EQ(scores.matthews, (3 * 4 - 1 * 2) / std::sqrt(4 * 5 * 5 * 6));
}

TEST(Classification, ThreeClasses) {
  const auto scores = classification({0, 0, 1, 1, 2, 2}, {0, 0, 1, 2, 2, 0});
  EXPECT_DOUBLE_EQ(scores.accuracy, 4.0 / 6);
  EXPECT_DOUBLE_EQ(scores.macro_f1, (4.0 / 5 + 2.0 / 3 + 1.0 / 2) / 3);
  EXPECT_DOUBLE_EQ(scores.matthews, (4 * 6 - 12) / std::sqrt((36 - 12) * (36 - 14)));
}

TEST(Classification, MacroF1CoversTheClassesThatOccurOnEitherSide) {
  // Class 0 has F1 1/2, class 3 is only predicted, and class 5 is only a label.
  EXPECT_DOUBLE_EQ(classification({0, 0, 5}, {0, 3, 0}).macro_f1, 0.5 / 3);
}

TEST(Classification, MatthewsAtItsExtremes) {
  EXPECT_DOUBLE_EQ(classification({0, 1, 2}, {0, 1, 2}).matthews, 1);
  EXPECT_DOUBLE_EQ(classification({0, 1, 1}, {1, 0, 0}).matthews, -1);
  EXPECT_EQ(classification({0, 1, 1}, {1, 1, 1}).matthews, 0);
  EXPECT_EQ(classification({1}, {1}).matthews, 0);
}

TEST(Entities, ThreeUnitsAreNotOneEntityOfThreeWords) {
  EXPECT_THAT(entities({{"B-LOC", "I-LOC", "L-LOC"}}, {{"U-LOC", "U-LOC", "U-LOC"}}).overall,
              FieldsAre(0, 0, 0, 1));
  EXPECT_THAT(entities({{"U-LOC", "U-LOC"}}, {{"U-LOC", "O"}}).overall,
              FieldsAre(1, 0.5, 2 / 3.0, 2));
}

TEST(Entities, ATypeAloneIsAnEntityOfThatType) {
  const auto scores = entities({{"ORG", "ORG", "O", "e-mail"}}, {{"ORG", "ORG", "O", "O"}});
  EXPECT_THAT(scores.by_type.at("ORG"), FieldsAre(1, 1, 1, 1));
  EXPECT_THAT(scores.by_type.at("e-mail"), FieldsAre(0, 0, 0, 1));
}

TEST(Sari, TheExampleThatEvaluateDocuments) {
  EXPECT_NEAR(
      sentence_sari("About 95 species are currently accepted .", "About 95 you now get in .",
                    {"About 95 species are currently known .",
                     "About 95 species are now accepted .", "95 species are now accepted ."}),
      26.953601953601954, kRounding);
}

TEST(Sari, WeighsKeepingAndDeletingByTheShareOfReferences) {
  // Words: x is added, of x and y. a and b are kept, which 1 and 1/2 of the references do, but not
  // c, which 1/2 do: precision 3/4, recall 1.5/2. Deleting c is right for 1/2.
  const double words = 2.0 / 3 + 3.0 / 4 + 1.0 / 2;
  // Pairs: "b x" is added, of 3. "a b" is kept, as by 1/2. Deleting "b c" is right.
  const double pairs = 1.0 / 2 + 2.0 / 3 + 1;
  // Triples: "a b x" is added, of 2. Nobody keeps one. Deleting "a b c" is right.
  const double triples = 2.0 / 3 + 1 + 1;
  EXPECT_NEAR(sentence_sari("a b c", "a b x", {"a b x", "a y c"}),
              100 * (words + pairs + triples + 3) / 12, kRounding);
}

TEST(Sari, CountsRepeatedWordsAsEvaluateDoes) {
  // One a of two is kept, as in the reference, yet deleting the other scores 0.
  EXPECT_NEAR(sentence_sari("a a", "a", {"a"}), 100 * 11.0 / 12, kRounding);
}

TEST(Sari, IsAMeanOverSentencesOfLowerCasedTokens) {
  // The empty prediction adds a wrong word, and loses a right one: 0 for words, else 1.
  EXPECT_NEAR(sari({"One, two.", "a"}, {"ÉIN , two .", ""}, {{"éin, Two."}, {"a"}}),
              (100 + 75) / 2.0, kRounding);
}

TEST(Sari, EassePoolsCountsAndScoresDeletingByF1) {
  // Each F1 is 2 * correct / (predicted + actual), with a sentence's kept and deleted n-grams
  // counted once a reference. The second sentence keeps one word, rightly.
  const double words = 2.0 * 1 / (1 + 2) + 2.0 * (3 + 1) / (4 + 1 + 4 + 1) + 2.0 * 1 / (2 + 2);
  const double pairs = 2.0 * 1 / (1 + 3) + 2.0 * 1 / (2 + 1) + 2.0 * 2 / (2 + 3);
  const double triples = 2.0 * 1 / (1 + 2) + 0 + 2.0 * 2 / (2 + 2);
  EXPECT_NEAR(easse_sari({"a b c", "D"}, {"a b x", "d"}, {{"a b x", "a y c"}, {"d"}}),
              100 * (words + pairs + triples + 0) / 12, kRounding);
}

TEST(Sari, OnlyEvaluateRewardsACopyForDeletingNothing) {
  // Keeping has the precision 4/5, 3/4, 2/3 and 1/2, and recall 1.
  const double keeping = 8.0 / 9 + 6.0 / 7 + 4.0 / 5 + 2.0 / 3;
  const std::string source = "a b c d e";
  EXPECT_NEAR(sentence_sari(source, source, {"a b c d x"}), 100 * (keeping + 4) / 12, kRounding);
  EXPECT_NEAR(easse_sari({source}, {source}, {{"a b c d x"}}), 100 * keeping / 12, kRounding);
}

TEST(Ranking, GradedGains) {
  const Ranking query{.ranked = {7, 3, 9, 1, 5}, .relevant = {1, 3, 5, 8}, .gains = {3, 1, 2, 2}};
  const RankingScores scores = ranking({query}, 4);
  EXPECT_DOUBLE_EQ(scores.ndcg, (1 / std::log2(3) + 3 / std::log2(5)) /
                                    (3 + 2 / std::log2(3) + 2.0 / 2 + 1 / std::log2(5)));
  EXPECT_EQ(scores.mrr, 0.5);
  EXPECT_EQ(scores.recall, 0.5);
  EXPECT_THAT(ranking({query}, 1), FieldsAre(0, 0, 0));
}

TEST(Ranking, TheIdealIsCutAtKToo) {
  EXPECT_THAT(ranking({{.ranked = {2, 1}, .relevant = {1, 2, 3, 4}}}, 2), FieldsAre(1, 1, 0.5));
}

TEST(Ranking, RepeatsAndQueriesWithNothingToFindAddNothing) {
  const std::vector<Ranking> queries = {{.ranked = {1, 1}, .relevant = {1, 1}},
                                        {.ranked = {}, .relevant = {1}},
                                        {.ranked = {1}, .relevant = {}},
                                        {.ranked = {1}, .relevant = {1}, .gains = {0}}};
  EXPECT_THAT(ranking(queries, 10), FieldsAre(0.5, 0.5, 0.5));
}

TEST(Metrics, AreNanWhereUndefined) {
  const auto all_nan = FieldsAre(IsNan(), IsNan(), IsNan());
  EXPECT_THAT(classification({}, {}), all_nan);
  EXPECT_THAT(multi_label({}, {}, 2), FieldsAre(IsNan(), IsNan(), IsNan(), IsNan()));
  EXPECT_THAT(regression({}, {}), all_nan);
  EXPECT_THAT(regression({1, 2, 3}, {1, std::nan(""), 3}), all_nan);
  EXPECT_THAT(regression({1}, {3}), FieldsAre(4, IsNan(), IsNan()));
  EXPECT_THAT(entities({}, {}).overall, FieldsAre(IsNan(), IsNan(), IsNan(), 0));
  EXPECT_THAT(ranking({}, 10), all_nan);
  EXPECT_THAT(bleu({}, {}), IsNan());
  EXPECT_THAT(sari({}, {}, {}), IsNan());
  EXPECT_THAT(easse_sari({}, {}, {}), IsNan());
}

TEST(Metrics, RefuseInputThatDoesNotFit) {
  EXPECT_THAT([] { classification({1, 2}, {1}); }, fails_with("1 predictions by 2 labels"));
  EXPECT_THAT([] { regression({}, {1}); }, fails_with("0 values"));
  EXPECT_THAT([] { multi_label({{0}}, {}, 2); }, fails_with("1 sets"));
  EXPECT_THAT([] { multi_label({{0}}, {{2}}, 2); }, fails_with("label 2"));
  EXPECT_THAT([] { multi_label({}, {}, 0); }, fails_with("num_labels"));
  EXPECT_THAT([] { entities({{"O"}}, {}); }, fails_with("1 sentences"));
  EXPECT_THAT([] { entities({{"O"}}, {{"O", "O", "O"}}); }, fails_with("sentence 1"));
  EXPECT_THAT([] { entities({{"O"}}, {{""}}); }, fails_with("empty tag"));
  EXPECT_THAT([] { ranking({}, 0); }, fails_with("positive"));
  EXPECT_THAT([] { ranking({{{1}, {1, 2}, {1}}}, 1); }, fails_with("1 gains for 2"));
  EXPECT_THAT([] { ranking({{{1}, {1}, {std::nan("")}}}, 1); }, fails_with("not finite"));
  EXPECT_THAT([] { bleu({"a"}, {}); }, fails_with("0 lists"));
  EXPECT_THAT([] { sentence_sari("a", "a", {}); }, fails_with("no reference"));
  EXPECT_THAT([] { sari({}, {"a"}, {{"a"}}); }, fails_with("0 sources"));
}

TEST(Answers, AreScoredAsInSquad) {
  // Equal but for case, marks and articles; 2 of 3 words against 2 of 4; rightly and wrongly empty.
  const auto scores =
      metrics::answers({{"no", "The Eiffel-Tower!"}, {"a big red old barn"}, {}, {"“the” end"}},
                       {"eiffeltower", "red barn door", "", ""});
  EXPECT_DOUBLE_EQ(scores.exact_match, 50);
  EXPECT_DOUBLE_EQ(scores.f1, 100 * (1 + 4.0 / 7 + 1 + 0) / 4);
  EXPECT_EQ(metrics::answers({{"“the” end"}}, {"“ ” END"}).exact_match, 100);
  EXPECT_THROW(metrics::answers({{"a"}}, {}), InputError);
}

}  // namespace
}  // namespace mezzo::metrics
