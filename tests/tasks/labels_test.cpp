#include "tasks/labels.h"

#include <gmock/gmock.h>

#include "support/log_capture.h"

namespace mezzo::tasks {
namespace {

using testing::HasSubstr;
using Names = std::vector<std::string>;

TEST(SortedLabels, ByValueOnlyIfAllAreIntegers) {
  EXPECT_EQ(sorted_labels({"10", "2", "-1", "2"}), (Names{"-1", "2", "10"}));
  EXPECT_EQ(sorted_labels({"10", "2", "b", "B"}), (Names{"10", "2", "B", "b"}));
  EXPECT_EQ(sorted_labels({"1", "01", "1"}), (Names{"01", "1"}));
}

TEST(MatchLabels, KeepsTheModelsOrderForItsOwnNames) {
  const test::LogCapture log;
  EXPECT_EQ(match_labels(Names{"neg", "other"}, Names{"pos", "neg"}),
            (LabelIds{{"pos", 0}, {"neg", 1}}));
  EXPECT_EQ(log.text(), "");
}

TEST(MatchLabels, IgnoresLetterCase) {
  const test::LogCapture log;
  EXPECT_EQ(match_labels(Names{"negative", "positive"}, Names{"POSITIVE", "NEGATIVE"}),
            (LabelIds{{"positive", 0}, {"negative", 1}}));
  EXPECT_THAT(log.text(), HasSubstr("'negative' as NEGATIVE"));
}

TEST(MatchLabels, ReadsIntegersAsClassNumbers) {
  const test::LogCapture log;
  EXPECT_EQ(match_labels(Names{"1"}, Names{"NEGATIVE", "POSITIVE"}), (LabelIds{{"1", 1}}));
  EXPECT_THAT(log.text(), HasSubstr("'1' as POSITIVE"));
  // Unless the classes are themselves named by other integers.
  EXPECT_FALSE(match_labels(Names{"0"}, Names{"1", "2"}).contains("0"));
}

TEST(MatchLabels, FallsBackOnSortedOrderIfTheCountsAgree) {
  const test::LogCapture log;
  const Names classes{"LABEL_0", "LABEL_1"};
  EXPECT_EQ(match_labels(Names{"1", "2"}, classes), (LabelIds{{"1", 0}, {"2", 1}}));
  EXPECT_EQ(match_labels(Names{"ham", "spam"}, classes), (LabelIds{{"ham", 0}, {"spam", 1}}));
  EXPECT_EQ(match_labels(Names{"spam"}, classes), ids_by_name(classes));
}

TEST(UnseenLabels, AreNamedAndNumberedBeyondTheClasses) {
  const test::LogCapture log;
  LabelIds ids{{"a", 0}, {"b", 1}};
  add_unseen_labels(ids, Names{"a"}, 2, "dev.csv");
  EXPECT_EQ(log.text(), "");
  add_unseen_labels(ids, Names{"a", "x", "y"}, 2, "dev.csv");
  EXPECT_EQ(ids, (LabelIds{{"a", 0}, {"b", 1}, {"x", 2}, {"y", 3}}));
  EXPECT_THAT(log.text(), HasSubstr("dev.csv has labels that training never saw: 'x', 'y'"));
}

}  // namespace
}  // namespace mezzo::tasks
