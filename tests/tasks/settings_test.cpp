#include <gmock/gmock.h>

#include "mezzo/core/errors.h"
#include "support/files.h"
#include "tasks/settings_file.h"
#include "tasks/text_input.h"

namespace mezzo::tasks {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(SettingsFile, RoundTrips) {
  const test::TempDir folder;
  const io::ModelSource model(folder.path());
  EXPECT_FALSE(load_settings(model));

  save_settings(folder.path(), {"classification", 77, {"premise", "2", "gold"}});
  const Settings settings = load_settings(model).value_or(Settings{});
  EXPECT_EQ(settings.task, "classification");
  EXPECT_EQ(settings.max_seq_length, 77);
  EXPECT_EQ(settings.columns.text, "premise");
  EXPECT_EQ(settings.columns.text_pair, "2");
  EXPECT_EQ(settings.columns.label, "gold");
}

TEST(SettingsFile, RefusesALaterVersionOrDamage) {
  const test::TempDir folder;
  const auto load = [&] { load_settings(io::ModelSource(folder.path())); };
  folder.write("mezzo.json", R"({"format_version": 2})");
  EXPECT_THAT(load, ThrowsMessage<InputError>(HasSubstr("mezzo.json has format_version 2")));
  folder.write("mezzo.json", R"({"format_version": 1, "task": 5})");
  EXPECT_THAT(load, ThrowsMessage<InputError>(HasSubstr(R"(mezzo.json: "task")")));
  folder.write("mezzo.json", "{}");
  EXPECT_THAT(load, ThrowsMessage<InputError>(HasSubstr(R"(mezzo.json: "format_version")")));
}

TEST(MaxLength, ComesFromTheFlagThenTheFolderThenTheModel) {
  const Options flagged{.settings = {.max_seq_length = 100}};
  const Settings trained{.max_seq_length = 30};
  EXPECT_EQ(choose_max_length(flagged, trained, 100), 100);
  EXPECT_EQ(choose_max_length({}, trained, 100), 30);
  EXPECT_EQ(choose_max_length({}, std::nullopt, 100), 100);
  EXPECT_EQ(choose_max_length({}, std::nullopt, 4096), 512);
  EXPECT_THAT([&] { choose_max_length(flagged, trained, 99); },
              ThrowsMessage<InputError>(HasSubstr("--max_seq_length is 100")));
}

}  // namespace
}  // namespace mezzo::tasks
