#include "mezzo/models/retrieval_set.h"

#include <gmock/gmock.h>
#include <torch/torch.h>

#include <set>
#include <string>
#include <vector>

#include "support/files.h"
#include "support/tensors.h"

namespace mezzo::test::retrieval_set {
namespace {

using testing::ElementsAre;
using testing::Field;

// Each letter is a token.
Tokenizer letters() {
  return Tokenizer::from_pretrained(fixture("bert_gelu"));
}

// The letters of a batch, with "|" after each text.
std::string spell(const Batch& batch) {
  std::string text;
  for (int64_t i = 0; i < batch.packing.tokens(); ++i) {
    const auto id = batch.input_ids[i].item<int64_t>();
    if (id != 2) text += id == 3 ? '|' : static_cast<char>('a' + id - 9);
  }
  return text;
}

TEST(RetrievalSet, MarksEveryKnownPositiveByIdOrText) {
  const std::vector<Query> records{
      {.text = "q", .positives = {{"1", "", "a"}, {"2", "", "b"}}, .negatives = {{"9", "", "a"}}},
      {.text = "r", .positives = {{"2", "t", "b"}}, .negatives = {{"", "", "c"}, {"", "", "d"}}},
      {.text = "s", .positives = {{"", "", "e"}}},
      {.text = "q ", .positives = {{"", "", "d"}}}};
  const RetrievalBatch batch =
      RetrievalSet(records, letters()).batch(std::vector<int64_t>{0, 1, 2});
  EXPECT_EQ(spell(batch.queries), "q|r|s|");
  EXPECT_EQ(spell(batch.passages), "a|a|tb|c|d|e|");
  EXPECT_TRUE(batch.positives.equal(torch::tensor({0, 2, 5})));
  EXPECT_TRUE(batch.relevant.equal(
      torch::tensor({{1, 1, 1, 0, 1, 0}, {0, 0, 1, 0, 0, 0}, {0, 0, 0, 0, 0, 1}}).eq(1)));
}

TEST(RetrievalSet, DrawsAGroupFromTheSeedAndTheRecordAlone) {
  const Query query{.text = "q",
                    .positives = {{.text = "a"}, {.text = "b"}},
                    .negatives = {{.text = "x"}, {.text = "y"}, {.text = "z"}}};
  const RetrievalSet set(std::vector{query, query}, letters(), {.train_group_size = 3});
  const auto draw = [&](const std::vector<int64_t>& records, std::optional<uint64_t> seed) {
    return spell(set.batch(records, seed).passages);
  };
  EXPECT_EQ(draw({1}, std::nullopt), "a|x|y|");
  EXPECT_EQ(set.length(1), 4 * 3);  // "q" and those three, each between two special tokens.
  std::set<std::string> groups;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    EXPECT_EQ(draw({1, 0}, seed), draw({1}, seed) + draw({0}, seed));
    groups.insert(draw({0}, seed));
  }
  EXPECT_EQ(groups.size(), 2 * 3 * 2);
  EXPECT_THAT(groups, testing::Each(testing::MatchesRegex(R"([ab]\|[xyz]\|[xyz]\|)")));
  EXPECT_THAT([&] { draw({2}, 0); }, rejects("no record 2"));
}

TEST(RetrievalSet, CountsTheRecordsThatLostTokens) {
  const std::vector<Query> records{
      {.text = "a b", .positives = {{.text = "a"}}},
      {.text = "a", .positives = {{.text = "a b"}}},
      {.text = "a", .positives = {{.text = "a"}}, .negatives = {{.title = "t", .text = "a b"}}}};
  const RetrievalSet set(records, letters(), {.query_max_len = 3, .passage_max_len = 4});
  EXPECT_EQ(set.truncated(), 2);
  EXPECT_EQ(set.passages().size(), 3);
  EXPECT_EQ(full_text({.title = " A b. ", .text = "\nC "}), "A b. C");
}

TEST(JudgeQueries, FindsPositivesByIdThenTextAndNumbersTheMissing) {
  const std::vector<Passage> corpus{
      {"1", "", "a"}, {"2", "", "a"}, {"3", "t", "b"}, {"4", "", "c"}};
  const std::vector<Query> records{
      {.text = "q", .positives = {{"2", "", "a"}, {"7", "", "x"}}},
      {.text = "r", .positives = {{"", "", "b"}, {"8", "t", "c"}}, .negatives = {{"", "", "x"}}},
      {.text = "q", .positives = {{"7", "", "x"}, {"", "", "y"}, {"", "t", "b"}}}};
  const std::vector<Judgement> judgements = judge_queries(records, corpus);
  ASSERT_THAT(judgements, ElementsAre(Field(&Judgement::record, 0), Field(&Judgement::record, 1)));
  EXPECT_THAT(judgements[0].relevant, ElementsAre(1, 2, 4, 5));
  EXPECT_THAT(judgements[1].relevant, ElementsAre(2, 3));

  std::string pool;
  for (const Passage& passage : distinct_passages(records)) pool += passage.text;
  EXPECT_EQ(pool, "axbcy");
}

TEST(FindInCorpus, AnIdAloneDoesNotMakeAPassageTheQuery) {
  const std::vector<Passage> corpus{{"1", "", "Boil it for seven minutes."},
                                    {"2", "Pets", "what do pandas eat"},
                                    {"3", "", "Why is the sky blue?"}};
  std::vector<Query> queries{
      {.text = "how long to boil it", .positives = {corpus[1]}, .id = "1"},
      {.text = "What do  pandas eat, really?", .positives = {corpus[0]}, .id = "2"},
      {.text = "why is the sky blue", .positives = {corpus[2]}, .id = "3"},
      {.text = "what do pandas eat", .positives = {corpus[0]}}};
  EXPECT_THAT(find_in_corpus(queries, corpus), ElementsAre(-1, 1, -1, -1));
  EXPECT_THAT(find_in_corpus(corpus, corpus), ElementsAre(0, 1, 2));
}

TEST(FindInCorpus, ARowThatIsLeftOutCostsNoHit) {
  const at::Tensor passages = torch::tensor({{3.0F}, {2.0F}, {1.0F}});
  const at::Tensor queries = torch::ones({2, 1});
  EXPECT_THAT(
      search_passages(queries, passages, 2, std::vector<int64_t>{0, -1}),
      ElementsAre(Field(&Hits::rows, ElementsAre(1, 2)), Field(&Hits::rows, ElementsAre(0, 1))));
  EXPECT_THAT([&] { search_passages(queries, passages, 2, std::vector<int64_t>{0}); },
              rejects("each of the 2 queries"));
}

}  // namespace
}  // namespace mezzo::test::retrieval_set
