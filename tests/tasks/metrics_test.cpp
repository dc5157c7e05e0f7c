#include "tasks/metrics.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstddef>
#include <vector>

namespace mezzo::tasks {
namespace {

ClassCounts count(const std::vector<int>& actual, const std::vector<int>& predicted) {
  ClassCounts counts;
  for (size_t i = 0; i < actual.size(); ++i) counts.add(actual[i], predicted[i]);
  return counts;
}

TEST(ClassCounts, TwoClasses) {
  // 3 true positives, 2 false negatives, 1 false positive, 4 true negatives.
  const ClassCounts counts = count({1, 1, 1, 1, 1, 0, 0, 0, 0, 0}, {1, 1, 1, 0, 0, 1, 0, 0, 0, 0});
  EXPECT_DOUBLE_EQ(counts.accuracy(), 0.7);
  EXPECT_DOUBLE_EQ(counts.macro_f1(), (6.0 / 9 + 8.0 / 11) / 2);
  EXPECT_DOUBLE_EQ(counts.matthews(), (3 * 4 - 1 * 2) / std::sqrt(4 * 5 * 5 * 6));
}

TEST(ClassCounts, ThreeClasses) {
  const ClassCounts counts = count({0, 0, 1, 1, 2, 2}, {0, 0, 1, 2, 2, 0});
  EXPECT_DOUBLE_EQ(counts.accuracy(), 4.0 / 6);
  EXPECT_DOUBLE_EQ(counts.macro_f1(), (4.0 / 5 + 2.0 / 3 + 1.0 / 2) / 3);
  EXPECT_DOUBLE_EQ(counts.matthews(), (4 * 6 - 12) / std::sqrt((36 - 12) * (36 - 14)));
}

TEST(ClassCounts, MacroF1CoversTheClassesThatOccurOnEitherSide) {
  // Class 0 has F1 1/2, class 3 is only predicted, class 5 is only a label, and the rest are
  // absent.
  EXPECT_DOUBLE_EQ(count({0, 0, 5}, {0, 3, 0}).macro_f1(), 0.5 / 3);
}

TEST(ClassCounts, MatthewsAtItsExtremes) {
  EXPECT_DOUBLE_EQ(count({0, 1, 2}, {0, 1, 2}).matthews(), 1);
  EXPECT_DOUBLE_EQ(count({0, 1, 1}, {1, 0, 0}).matthews(), -1);
  EXPECT_EQ(count({0, 1, 1}, {1, 1, 1}).matthews(), 0);
  EXPECT_EQ(count({1}, {1}).matthews(), 0);
}

}  // namespace
}  // namespace mezzo::tasks
