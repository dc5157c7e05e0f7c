// A process is killed before each of its renames and removals in turn.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "io/files/model_folder.h"
#include "io/files/model_source.h"
#include "mezzo/core/errors.h"
#include "support/files.h"
#include "support/log_capture.h"
#include "train/output/output_folder.h"
#include "train/output/run_files.h"

namespace {

int changes_left = -1;  // Negative outside the process that is to be killed.

void count_change() {
  if (changes_left == 0) std::raise(SIGKILL);
  if (changes_left > 0) --changes_left;
}

}  // namespace

// These stand in for the C library's throughout the test program.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int rename(const char* from, const char* to) noexcept {
  count_change();
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

extern "C" int remove(const char* path) noexcept {
  count_change();
  const int result = unlink(path);
  return result != 0 && (errno == EISDIR || errno == EPERM) ? rmdir(path) : result;
}

// A kill loses nothing that has been written, and syncing would take most of these tests' time.
extern "C" int fsync(int /*descriptor*/) {
  return 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace mezzo::train {
namespace {

namespace fs = std::filesystem;
using Contents = std::map<std::string, std::string>;

// Whether it was killed, and did not finish first.
bool is_killed_at(int change, const std::function<void()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    changes_left = change;
    work();
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_TRUE(WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL : status == 0);
  return WIFSIGNALED(status);
}

Contents all_holding(const std::string& content, std::initializer_list<const char*> names) {
  Contents files;
  for (const char* name : names) files[name] = content;
  return files;
}

io::FolderWriter writer_of(const Contents& files) {
  return [files](const fs::path& folder) {
    for (const auto& [name, content] : files) {
      io::create_folder((folder / name).parent_path());
      io::write_file(folder / name, content);
    }
  };
}

Contents model_in(const fs::path& folder) {
  Contents files;
  for (const std::string& name : io::files_in(folder, io::Part::both)) {
    files[name] = test::read_file(folder / name);
  }
  return files;
}

class Killed : public testing::Test {
 public:
  const Contents old_model = all_holding(
      "old", {"config.json", "model.safetensors", "modules.json", "1_Pooling/config.json",
              "mezzo.json", "tokenizer.json", "tokenizer_config.json", "added_tokens.json"});
  const Contents new_model =
      all_holding("new", {"config.json", "model.safetensors", "2_Dense/model.safetensors",
                          "mezzo.json", "vocab.txt", "tokenizer_config.json"});
  test::LogCapture log;
};

TEST_F(Killed, ASaveLeavesTheOldModelTheNewOneOrNoWeights) {
  std::map<std::string, int> outcomes;
  for (bool killed = true; killed;) {
    const test::TempDir folder;
    writer_of(old_model)(folder.path());
    folder.write("notes.md", "mine");
    const auto save = [&] { io::save_files(folder.path(), io::Part::both, writer_of(new_model)); };
    killed = is_killed_at(outcomes["all"]++, save);

    const Contents left = model_in(folder.path());
    if (left == old_model || left == new_model) {
      ++outcomes[left.at("config.json")];
      EXPECT_NO_THROW(io::ModelSource{folder.path()});
    } else {
      ++outcomes["neither"];
      EXPECT_FALSE(left.contains("model.safetensors"));
      EXPECT_EQ(model_in(folder.path() / io::kStagedFolder), new_model);
      EXPECT_THAT([&] { return io::ModelSource(folder.path()); },
                  testing::ThrowsMessage<InputError>(testing::HasSubstr("is whole in")));
    }

    save();
    std::set<std::string> expected{"notes.md"};
    for (const auto& file : new_model) expected.insert(file.first);
    EXPECT_EQ(io::list_files(folder.path()), expected);
  }
  for (const char* outcome : {"old", "neither", "new"}) EXPECT_GT(outcomes[outcome], 0) << outcome;
}

TEST_F(Killed, ARerunNeverMixesLogsAndItsResumeNeedsNoFlagOnceTheOldModelIsGone) {
  const auto run = [](const fs::path& path, const std::string& id, const Contents& model) {
    OutputFolder folder(path, true);
    folder.claim(id);
    folder.open();
    io::write_file(folder.record_folder() / kRunFile,
                   R"({"mezzo": "", "status": "running", "run": ")" + id + "\"}");
    for (const std::string_view log_file : {kStepsFile, kMetricsFile}) {
      io::write_file(folder.record_folder() / log_file, R"({"step":1,"loss_scale":1} )" + id);
    }
    folder.save_model(writer_of(model));
  };
  for (int change = 0;; ++change) {
    const test::TempDir folder;
    run(folder.path(), "old", old_model);
    const bool killed = is_killed_at(change, [&] { run(folder.path(), "new", new_model); });

    for (const std::string_view name : {kStepsFile, kMetricsFile}) {
      if (!fs::exists(folder.path() / name)) continue;
      EXPECT_THAT(test::read_file(folder.path() / name),
                  testing::EndsWith(" " + recorded_run(folder.path()).id));
    }
    const bool has_old_files = std::ranges::any_of(
        model_in(folder.path()), [](const auto& file) { return file.second == "old"; });
    OutputFolder again(folder.path(), false);
    if (has_old_files) {
      EXPECT_THROW(again.claim("new", "checkpoint"), InputError) << change;
    } else {
      EXPECT_NO_THROW(again.claim("new", "checkpoint")) << change;
    }
    if (!killed) break;
  }
}

}  // namespace
}  // namespace mezzo::train
