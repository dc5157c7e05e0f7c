#include "train/loop/plan.h"

#include <gmock/gmock.h>

#include <cstddef>
#include <vector>

#include "train/loop/data_order.h"

namespace mezzo::train {
namespace {

using testing::ElementsAre;

TEST(Plan, RoundsEpochsAndSharesUp) {
  const Plan plan =
      make_plan({.warmup_ratio = 0.1, .num_train_epochs = 2.5, .logging_steps = 0.25}, 9);
  EXPECT_EQ(plan.steps(), 23);
  EXPECT_EQ(plan.schedule.warmup_steps, 3);
  EXPECT_EQ(plan.logging_steps, 6);
  EXPECT_EQ(make_plan({.num_train_epochs = 1e-6}, 9).steps(), 1);
}

TEST(Plan, WarmsUpByStepsOrByShare) {
  EXPECT_EQ(make_plan({.warmup_steps = 1, .max_steps = 50}, 9).schedule.warmup_steps, 1);
  EXPECT_EQ(make_plan({.warmup_steps = 0.25, .max_steps = 50}, 9).schedule.warmup_steps, 13);
  EXPECT_EQ(make_plan({.warmup_ratio = 1, .max_steps = 50}, 9).schedule.warmup_steps, 50);
}

TEST(Plan, EvaluatesAndSavesByStepsOrByShare) {
  const Plan plan = make_plan(
      {.max_steps = 50, .logging_steps = 7, .eval_strategy = Strategy::steps, .save_steps = 0.25},
      9);
  EXPECT_EQ(plan.evaluation.steps, 7);
  EXPECT_EQ(plan.saving.steps, 13);
  EXPECT_FALSE(make_plan({.save_steps = 0}, 9).saving.is_due({.ends_run = true}));
}

TEST(Plan, MaxStepsCountsOnlyAppliedSteps) {
  EXPECT_EQ(make_plan({.max_steps = 10}, 9).steps(), 10);
  EXPECT_EQ(make_plan({.max_steps = 10}, 9).steps_done(7, 3), 7);
  EXPECT_EQ(make_plan({}, 9).steps_done(7, 3), 10);
}

// From the C++ standard's definitions of seed_seq and mt19937_64, worked through in Python.
TEST(DataOrder, IsTheSameOnEveryStandardLibrary) {
  EXPECT_THAT(shuffled_rows(10, 42, 0), ElementsAre(3, 5, 4, 1, 7, 8, 6, 2, 9, 0));
  EXPECT_THAT(shuffled_rows(10, 42, 1), ElementsAre(6, 4, 8, 3, 7, 5, 0, 1, 2, 9));
  EXPECT_NE(shuffled_rows(10, 42, 0), shuffled_rows(10, 42 + (1ULL << 32U), 0));
}

TEST(DataOrder, EachEpochCoversEveryRowAndEndsWithAShortWindow) {
  DataOrder order(17, 2, 3, 7);
  ASSERT_EQ(order.windows_per_epoch(), 3);
  for (const int64_t epoch : {2, 0, 1}) {
    std::vector<int64_t> rows;
    std::vector<size_t> sizes;
    for (int64_t window = 0; window < 3; ++window) {
      for (const Rows batch : order.window(3 * epoch + window)) {
        rows.insert(rows.end(), batch.begin(), batch.end());
        sizes.push_back(batch.size());
      }
    }
    EXPECT_EQ(rows, shuffled_rows(17, 7, epoch));
    EXPECT_THAT(sizes, ElementsAre(2, 2, 2, 2, 2, 2, 2, 2, 1));
  }
}

// Transformers' get_length_grouped_indices on the first of the orders above: runs of two rows, each
// sorted, and then the longest swapped to the front.
TEST(DataOrder, GroupsByLength) {
  DataOrder order(10, 1, 1, 42, [](int64_t row) { return row; });
  std::vector<int64_t> rows(10);
  for (int64_t window = 0; window < 10; ++window) rows[window] = order.window(window)[0][0];
  EXPECT_THAT(rows, ElementsAre(9, 3, 4, 1, 8, 7, 6, 2, 5, 0));
}

TEST(DataOrder, TakesAWindowLargerThanTheData) {
  DataOrder order(1, 1'000'000'000, 1'000'000'000, 0);
  EXPECT_THAT(order.window(5), ElementsAre(ElementsAre(0)));
}

}  // namespace
}  // namespace mezzo::train
