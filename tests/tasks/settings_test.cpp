#include <gmock/gmock.h>

#include "mezzo/core/errors.h"
#include "support/files.h"
#include "support/log_capture.h"
#include "tasks/input/record_file.h"
#include "tasks/rows.h"
#include "tasks/settings/choices.h"
#include "tasks/settings/model_fit.h"
#include "tasks/settings/settings_file.h"

namespace mezzo::tasks {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(SettingsFile, RoundTrips) {
  const test::TempDir folder;
  const io::ModelSource model(folder.path());
  EXPECT_FALSE(load_settings(model));

  save_settings(folder.path(), {"classification", 77, {"premise", "2", "gold"}}, {});
  const Settings settings = load_settings(model).value_or(Settings{});
  EXPECT_EQ(settings.task, "classification");
  EXPECT_EQ(settings.max_seq_length, 77);
  EXPECT_EQ(settings.columns.text, "premise");
  EXPECT_EQ(settings.columns.text_pair, "2");
  EXPECT_EQ(settings.columns.label, "gold");
}

TEST(SettingsFile, HoldsOnlyTheJobsOwnSettings) {
  const test::TempDir folder;
  save_settings(
      folder.path(),
      {.task = "t",
       .normalize = true,
       .temperature = 0.01,
       .query_max_len = 5,
       .source_prefix = "say: ",
       .num_beams = 4},
      {"normalize", "temperature", "source_prefix", "val_max_target_length", "num_beams"});
  const Settings settings = load_settings(io::ModelSource(folder.path())).value_or(Settings{});
  EXPECT_TRUE(settings.normalize);
  EXPECT_EQ(settings.temperature, 0.01);
  EXPECT_EQ(settings.source_prefix, "say: ");
  EXPECT_EQ(settings.num_beams, 4);
  EXPECT_EQ(settings.query_max_len, 32);
}

TEST(SettingsFile, ReadsAFileWithNoTaskSettings) {
  const test::TempDir folder;
  folder.write("mezzo.json", R"({"format_version": 1, "task": "classification",
      "max_seq_length": 80, "text_column": "a", "text_pair_column": "", "label_column": "b"})");
  const Settings settings = load_settings(io::ModelSource(folder.path())).value_or(Settings{});
  EXPECT_EQ(settings.max_seq_length, 80);
  EXPECT_FALSE(settings.hierarchical);
}

TEST(SettingsFile, RefusesALaterVersionOrDamage) {
  const test::TempDir folder;
  const auto load = [&] { load_settings(io::ModelSource(folder.path())); };
  folder.write("mezzo.json", R"({"format_version": 2})");
  EXPECT_THAT(load, ThrowsMessage<InputError>(HasSubstr("mezzo.json has format_version 2")));
  folder.write("mezzo.json", R"({"format_version": 1, "task": 5})");
  EXPECT_THAT(load, ThrowsMessage<InputError>(HasSubstr(R"(mezzo.json: "task")")));
  folder.write("mezzo.json", R"({"format_version": 1, "task": "t", "num_beams": 0})");
  EXPECT_THAT(load, ThrowsMessage<InputError>(HasSubstr(R"(mezzo.json: "num_beams")")));
  folder.write("mezzo.json", "{}");
  EXPECT_THAT(load, ThrowsMessage<InputError>(HasSubstr(R"(mezzo.json: "format_version")")));
}

TEST(Choices, AnOptionWinsOverTheFolderEvenWithItsDefaultValue) {
  Options options{.given = {"normalize"}};
  recall_settings(options, {.normalize = true, .temperature = 0.5});
  EXPECT_FALSE(options.settings.normalize);
  EXPECT_EQ(options.settings.temperature, 0.5);
}

TEST(Choices, AnOptionOfAnotherTaskIsReported) {
  const test::LogCapture log;
  Options options{.settings = {.num_beams = 4}, .given = {"num_beams"}};
  check_own_options(options, "t", {"num_beams"});
  EXPECT_EQ(log.text(), "");
  EXPECT_THAT([&] { check_own_options(options, "t", {"pooling"}); },
              ThrowsMessage<InputError>(HasSubstr("--num_beams is not an option of --task t")));

  options.given = {"label_column_name"};
  EXPECT_THROW(check_own_options(options, "retrieval", {}), InputError);

  options.given = {"hierarchical"};
  check_own_options(options, "t", {"num_beams"});
  EXPECT_THAT(log.text(), HasSubstr("--hierarchical has no effect on --task t"));
}

TEST(RandomForRow, DependsOnEachArgumentAndNothingElse) {
  const uint64_t first = random_for_row(1, 2, 3)();
  EXPECT_EQ(random_for_row(1, 2, 3)(), first);
  EXPECT_NE(random_for_row(1 + (1ULL << 32U), 2, 3)(), first);
  EXPECT_NE(random_for_row(1, 3, 3)(), first);
  EXPECT_NE(random_for_row(1, 2, 4)(), first);
  EXPECT_NE(random_for_row(1, 3, 2)(), first);
}

TEST(MaxLength, ComesFromTheFlagThenTheFolderThenTheTokenizerThenTheModel) {
  const Tokenizer of_80 = Tokenizer::from_pretrained(test::fixture("bert_gelu"));
  const Tokenizer unlimited = Tokenizer::from_pretrained(test::fixture("funnel"));
  const Options flagged{.settings = {.max_seq_length = 100}};
  const Settings trained{.max_seq_length = 90};
  EXPECT_EQ(choose_max_length(flagged, trained, of_80, 100), 100);
  EXPECT_EQ(choose_max_length({}, trained, of_80, 100), 90);
  EXPECT_EQ(choose_max_length({}, std::nullopt, of_80, 100), 80);
  EXPECT_EQ(choose_max_length({}, std::nullopt, of_80, 70), 70);
  EXPECT_EQ(choose_max_length({}, std::nullopt, unlimited, 4096), 512);
  EXPECT_THAT([&] { choose_max_length(flagged, trained, of_80, 99); },
              ThrowsMessage<InputError>(HasSubstr("--max_seq_length is 100")));
}

TEST(MaxLength, GivesWayToTheModelUnlessItsFlagWasPassed) {
  const Options flagged{.model = "m", .given = {"query_max_len"}};
  EXPECT_EQ(fit_length(flagged, "passage_max_len", 128, 80), 80);
  EXPECT_EQ(fit_length(flagged, "query_max_len", 80, 80), 80);
  EXPECT_THAT(
      [&] { fit_length(flagged, "query_max_len", 81, 80); },
      ThrowsMessage<InputError>(HasSubstr("--query_max_len is 81, but m takes at most 80")));
}

TEST(Columns, AreDescribedAsFarAsTheFileHasThem) {
  const std::vector<std::string> unread{"id", "4"};
  EXPECT_EQ(describe_columns({text_role({"a", "b"}), {"label", ""}}, unread),
            " (text: column a and b; not read: id, 4)");
  EXPECT_EQ(describe_columns({text_role({})}, {}), "");
}

}  // namespace
}  // namespace mezzo::tasks
