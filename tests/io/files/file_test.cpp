#include "io/files/file.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <array>
#include <csignal>
#include <memory>
#include <system_error>

#include <nlohmann/json.hpp>

#include "io/files/helpers.h"
#include "io/files/json_file.h"
#include "support/files.h"

namespace mezzo::io {
namespace {

namespace fs = std::filesystem;
using test::fails_with;
using test::files_below;
using testing::ElementsAre;

TEST(File, ReadsEveryByte) {
  const test::TempDir dir;
  std::string content(200'001, '\0');
  for (std::size_t i = 0; i < content.size(); ++i) content[i] = static_cast<char>(i % 251);
  EXPECT_EQ(read_file(dir.write("big", content)), content);
  EXPECT_EQ(read_file(dir.write("empty", "")), "");
}

TEST(File, ErrorsNameThePath) {
  const test::TempDir dir;
  const fs::path file = dir.write("file", "abc");
  EXPECT_THAT([&] { read_file(dir.path() / "absent"); }, fails_with("absent", "No such file"));
  EXPECT_THAT([&] { read_file(dir.path()); }, fails_with(dir.path().string(), "directory"));
  EXPECT_THAT([&] { write_file(dir.path() / "no/out", ""); }, fails_with("no/out: "));
  EXPECT_THAT([&] { create_folder(file); }, fails_with(file.string()));
  std::array<std::byte, 3> bytes{};
  EXPECT_THAT([&] { InputFile(file).read(1, bytes); }, fails_with(file.string(), "ends early"));
}

TEST(AtomicFile, ChangesNothingUntilCommitted) {
  const test::TempDir dir;
  const fs::path path = dir.write("file", "old");
  AtomicFile(path).write("abandoned");
  EXPECT_THAT(files_below(dir.path()), ElementsAre("file"));

  AtomicFile file(path);
  file.write("ne");
  file.write("w");
  EXPECT_EQ(test::read_file(path), "old");
  file.commit();
  EXPECT_EQ(test::read_file(path), "new");
  EXPECT_THAT(files_below(dir.path()), ElementsAre("file"));
}

TEST(AtomicFile, PermissionsFollowTheUmask) {
  const test::TempDir dir;
  const mode_t previous = umask(027);
  write_file(dir.path() / "file", "");
  umask(previous);
  EXPECT_EQ(fs::status(dir.path() / "file").permissions(), fs::perms{0640});
}

TEST(AtomicFile, ReplacesALinkAndSparesItsTarget) {
  const test::TempDir dir;
  const fs::path blob = dir.write("blob", "cached");
  fs::create_symlink(blob, dir.path() / "link");
  write_file(dir.path() / "link", "new");
  EXPECT_EQ(test::read_file(blob), "cached");
}

// A limit on file sizes stands in for a full disk.
TEST(AtomicFile, AFailedWriteKeepsTheOldFile) {
  const test::TempDir dir;
  const fs::path path = dir.write("file", "old");
  const auto write_past_the_limit = [&] {
    rlimit original{};
    getrlimit(RLIMIT_FSIZE, &original);
    const rlimit small{.rlim_cur = 10, .rlim_max = original.rlim_max};
    const std::unique_ptr<rlimit, void (*)(rlimit*)> restore(
        &original, [](rlimit* limit) { setrlimit(RLIMIT_FSIZE, limit); });
    setrlimit(RLIMIT_FSIZE, &small);
    write_file(path, std::string(100, 'x'));
  };
  const auto previous = std::signal(SIGXFSZ, SIG_IGN);
  EXPECT_THAT(write_past_the_limit, fails_with<std::system_error>(path.string() + ": "));
  std::signal(SIGXFSZ, previous);
  EXPECT_EQ(test::read_file(path), "old");
  EXPECT_THAT(files_below(dir.path()), ElementsAre("file"));
}

TEST(JsonFile, ReadsAndWrites) {
  const test::TempDir dir;
  const fs::path path = dir.write("config.json", "\xEF\xBB\xBF{\"size\": 3}\r\n");
  nlohmann::json value = read_json_object(path);
  value["label"] = "caf\xE9";
  write_json(path, value);
  EXPECT_EQ(test::read_file(path), "{\n  \"label\": \"caf\uFFFD\",\n  \"size\": 3\n}\n");
}

TEST(JsonFile, ErrorsNameTheFileAndPosition) {
  const test::TempDir dir;
  const auto reading = [&](std::string_view text) {
    return [path = dir.write("config.json", text)] { read_json_object(path); };
  };
  EXPECT_THAT(reading("{\n  \"a\": ?}"), fails_with("config.json", "line 2, column 8"));
  EXPECT_THAT(reading(""), fails_with("config.json", "line 1, column 1"));
  EXPECT_THAT(reading("{\"a\": 1e999}"), fails_with("config.json", "1e999"));
  EXPECT_THAT(reading("[1]"), fails_with("config.json", "object"));
}

TEST(JsonFile, LimitsNesting) {
  const auto nested = [](std::size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  EXPECT_EQ(parse_json(nested(64), "text").dump(), nested(64));
  EXPECT_THAT([&] { parse_json(nested(65), "text"); }, fails_with("text: over the limit of 64"));
  EXPECT_THAT([&] { parse_json(nested(200'000), "text"); }, fails_with("text", "nesting"));
}

}  // namespace
}  // namespace mezzo::io
