#include "train/recipe.h"

#include <gmock/gmock.h>

#include <string>

#include "mezzo/core/errors.h"
#include "support/log_capture.h"

namespace mezzo::train {
namespace {

Recipe recipe_of(const tasks::Options& job, const TrainOptions& options = {}) {
  return make_recipe(job, {}, options, {"fp32"});
}

// The refusal, or nothing.
std::string on_resuming(const Recipe& saved, const Recipe& present) {
  const test::LogCapture log;
  try {
    const tasks::Settings trained{.columns = {"review", "", "stars"}};
    check_continues(with_inherited(saved, trained, present), present, false, "checkpoint-1");
    return "";
  } catch (const InputError& error) {
    return error.what();
  }
}

TEST(Recipe, HoldsHowTheRecordsAreReadAndOrdered) {
  const tasks::Options job{
      .encoding = "windows-1252", .header = true, .class_names = "a,b", .unlabelled = ""};
  const Recipe changed = recipe_of(job, {.group_by_length = true, .data_seed = 0});
  const std::string refusal = on_resuming(recipe_of({}), changed);
  for (const char* flag : {"--encoding", "--header", "--class_names", "--unlabelled",
                           "--group_by_length", "--data_seed"}) {
    EXPECT_THAT(refusal, testing::HasSubstr(flag + std::string(" was not set")));
  }
  EXPECT_EQ(on_resuming(changed, changed), "");
  EXPECT_EQ(on_resuming(recipe_of({}), recipe_of({.encoding = "UTF-8"})), "");
}

TEST(Recipe, ARunThatGuessedTakesTheFlagsThatSayTheSame) {
  nlohmann::json stored = recipe_of({});
  stored.erase("version");
  EXPECT_EQ(on_resuming(stored, recipe_of({.settings = {.columns = {"review", "none", "2"}},
                                           .encoding = "Windows-1252",
                                           .header = true})),
            "");
  EXPECT_NE(on_resuming(stored, recipe_of({.encoding = "windows-1251"})), "");
  EXPECT_NE(on_resuming(stored, recipe_of({.settings = {.columns = {"title"}}})), "");
  EXPECT_NE(on_resuming(stored, recipe_of({.settings = {.columns = {"review", "title"}}})), "");
  EXPECT_THAT(on_resuming(stored, recipe_of({}, {.group_by_length = true})),
              testing::HasSubstr("--group_by_length had no effect on that run, so leave it out"));
}

}  // namespace
}  // namespace mezzo::train
