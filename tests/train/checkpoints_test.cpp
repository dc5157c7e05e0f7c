#include "train/resuming/checkpoints.h"

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>

#include "io/files/checksum.h"
#include "io/files/file.h"
#include "mezzo/core/errors.h"
#include "support/files.h"
#include "support/log_capture.h"
#include "train/folders.h"
#include "train/output/run_files.h"
#include "train/resuming/manifest.h"

namespace mezzo::train {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

void write_sealed(const fs::path& checkpoint, const std::string& run = "ours") {
  io::create_folder(checkpoint / kStateFolder);
  io::write_file(checkpoint / "model.safetensors", "weights");
  io::write_file(checkpoint / kStateFolder / "moments", "moments");
  write_manifest(checkpoint, run);
}

TEST(Checkpoints, AFailedWriteLosesNothingAndLeavesNothing) {
  const test::TempDir folder;
  folder.write("checkpoint-2/earlier", "");
  bool disk_is_full = false;
  Checkpoints checkpoints(folder.path(), 1, [&](const fs::path& path) {
    io::write_file(path / "config.json", "");
    if (disk_is_full) throw std::runtime_error("full");
  });
  checkpoints.save(1, std::nullopt);
  disk_is_full = true;
  EXPECT_THROW(checkpoints.save(2, std::nullopt), std::runtime_error);
  EXPECT_THAT(folders_in(folder.path()), ElementsAre("checkpoint-1", "checkpoint-2"));
  EXPECT_TRUE(fs::exists(folder.path() / "checkpoint-2/earlier"));

  disk_is_full = false;
  checkpoints.save(2, std::nullopt);
  EXPECT_THAT(folders_in(folder.path()), ElementsAre("checkpoint-2"));
  EXPECT_FALSE(fs::exists(folder.path() / "checkpoint-2/earlier"));
}

TEST(Checkpoints, TheLimitCountsOnlyThisRuns) {
  const test::TempDir folder;
  folder.write("checkpoint-0/config.json", "");
  folder.write("checkpoint-99/config.json", "");
  Checkpoints checkpoints(folder.path(), 2, [](const fs::path&) {});
  for (const int64_t step : {8, 9, 10}) checkpoints.save(step, std::nullopt);
  EXPECT_THAT(folders_in(folder.path()),
              ElementsAre("checkpoint-0", "checkpoint-10", "checkpoint-9", "checkpoint-99"));
}

TEST(Checkpoints, FilesThatSomeoneAddedOutlastTheLimitAndAReplacement) {
  const test::TempDir folder;
  const test::LogCapture log;
  const auto write = [](const fs::path& path) { io::write_file(path / "mezzo.json", ""); };
  Checkpoints checkpoints(folder.path(), 1, write);
  checkpoints.save(1, std::nullopt);
  const fs::path notes = folder.write("checkpoint-1/tried/notes.md", "mine");
  for (const int64_t step : {2, 3}) checkpoints.save(step, std::nullopt);
  EXPECT_THAT(folders_in(folder.path()), ElementsAre("checkpoint-1", "checkpoint-3"));
  Checkpoints(folder.path(), 1, write).save(1, std::nullopt);
  EXPECT_EQ(test::read_file(notes), "mine");
}

TEST(Checkpoints, AResumedRunCountsItsOwnUpToItsStep) {
  const test::TempDir folder;
  write_sealed(folder.path() / "checkpoint-1", "another");
  for (const char* name : {"checkpoint-2", "checkpoint-3", "checkpoint-9"}) {
    write_sealed(folder.path() / name);
  }
  Checkpoints checkpoints(folder.path(), 2, [](const fs::path&) {});
  checkpoints.adopt("ours", 3);
  checkpoints.save(4, std::nullopt);
  EXPECT_THAT(folders_in(folder.path()),
              ElementsAre("checkpoint-1", "checkpoint-3", "checkpoint-4", "checkpoint-9"));
}

// The child does nothing but save with a limit of 1, so each kill lands somewhere in that.
TEST(Checkpoints, AKillAtAnyMomentLeavesOnlyWholeOnesAndAtLeastOne) {
  const test::TempDir folder;
  write_sealed(folder.path() / "checkpoint-0");
  std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed): tests must repeat.
  int64_t latest = 0;
  for (int kills = 0; kills < 150 || latest < 20; ++kills) {
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      Checkpoints checkpoints(folder.path(), 1, [](const fs::path& path) { write_sealed(path); });
      checkpoints.adopt("ours", latest);
      for (int64_t step = latest + 1;; ++step) checkpoints.save(step, std::nullopt);
    }
    // Ever longer, so that a slow disk gets through some too.
    std::this_thread::sleep_for(std::chrono::microseconds(random() % (200 * (kills + 1UL))));
    kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    ASSERT_EQ(WTERMSIG(status), SIGKILL);

    const auto left = list_checkpoints(folder.path());
    ASSERT_FALSE(left.empty());
    ASSERT_GE(left.rbegin()->first, latest);
    latest = left.rbegin()->first;
    for (const auto& [step, checkpoint] : left)
      ASSERT_EQ(verify_checkpoint(checkpoint).files.size(), 2);
  }
}

TEST(Checksum, IsXxh3) {
  const test::TempDir folder;
  // Longer than a piece that is read. The figure is Python's xxhash.xxh3_64_hexdigest.
  EXPECT_EQ(io::checksum_of(folder.write("long", std::string(3'000'001, 'm'))), "a8a97e0d9bea2cc7");
}

TEST(Manifest, NamesEachKindOfDamage) {
  struct Damage {
    const char* file;
    const char* content;  // Null removes it.
    const char* message;
  };
  for (const Damage& damage : std::initializer_list<Damage>{
           {"model.safetensors", "weighty", "model.safetensors has changed"},
           {"model.safetensors", "wei", "model.safetensors has 3 bytes, and was saved with 7"},
           {"resume/moments", nullptr, "resume/moments is missing"},
           {"resume", nullptr, "holds no state to resume from"},
           {"resume/manifest.json", nullptr, "manifest.json"},
           {"resume/manifest.json", R"({"format_ver)", "manifest.json"},
           {"resume/manifest.json", R"({"format_version": 1, "run": 5})", "lacks a part"},
           {"resume/manifest.json", R"({"format_version": 2})", "has checkpoint format 2"},
           {"resume/manifest.json",
            R"({"format_version": 1, "run": "", "saved_at": 0, "files": {"../other": {}}})",
            "'../other', which is outside it"}}) {
    const test::TempDir folder;
    write_sealed(folder.path());
    folder.write("notes.md", "A file of the user's does no harm.");
    EXPECT_EQ(verify_checkpoint(folder.path()).run, "ours");
    if (damage.content == nullptr) {
      fs::remove_all(folder.path() / damage.file);
    } else {
      folder.write(damage.file, damage.content);
    }
    EXPECT_THAT([&] { verify_checkpoint(folder.path()); },
                ThrowsMessage<InputError>(HasSubstr(damage.message)));
  }
}

}  // namespace
}  // namespace mezzo::train
