#include "train/resuming/recipe.h"

#include <gmock/gmock.h>

#include <string>

#include "mezzo/core/errors.h"
#include "support/log_capture.h"

namespace mezzo::train {
namespace {

Recipe recipe_of(const tasks::Options& job, const TrainerOptions& options = {}) {
  Recipe recipe = make_recipe(options, {"fp32"});
  add_task(recipe, job, options);
  return recipe;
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
  // As version 0.1 wrote it.
  const Recipe stored = read_recipe(nlohmann::json::parse(R"({"checksums": {}, "running_in": "",
      "settings": {"--task": "", "--optim": "adamw", "--learning_rate": 5e-5, "--weight_decay": 0.0,
      "--adam_beta1": 0.9, "--adam_beta2": 0.999, "--adam_epsilon": 1e-8, "--max_grad_norm": 1.0,
      "--lr_scheduler_type": "linear", "--per_device_train_batch_size": 8, "--seed": 42,
      "--gradient_accumulation_steps": 1, "--num_train_epochs": 3.0, "precision": "fp32",
      "processes": 1}})"));
  EXPECT_EQ(on_resuming(stored, recipe_of({})), "");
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
