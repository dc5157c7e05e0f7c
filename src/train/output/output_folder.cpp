#include "train/output/output_folder.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <format>
#include <fstream>
#include <ranges>
#include <system_error>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/join.h"
#include "io/files/checksum.h"
#include "io/files/file.h"
#include "io/files/json_file.h"
#include "mezzo/core/log.h"
#include "train/output/run_files.h"
#include "train/resuming/manifest.h"

namespace mezzo::train {
namespace {

namespace fs = std::filesystem;

// The id of the folder's run, and the checksums of its model's files and results.
constexpr std::string_view kListFile = ".mezzo-files.json";
constexpr std::string_view kWaitingRecord = "unsaved-run";
constexpr std::array kResultFiles{kTrainResultsFile, kEvalResultsFile, kConfusionFile};

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

// Empty if there is none, or if it is damaged.
nlohmann::json read_list(const fs::path& folder) {
  try {
    nlohmann::json list = io::read_json_object(folder / kListFile);
    if (list["run"].is_string() && list["files"].is_object()) return list;
  } catch (const InputError&) {
    return {};
  }
  return {};
}

}  // namespace

OutputFolder::OutputFolder(fs::path path, bool overwrite, bool predicts)
    : path_(std::move(path)),
      overwrite_(overwrite),
      result_files_(kResultFiles.begin(), kResultFiles.end()) {
  // Otherwise a file of that name is the user's own.
  if (predicts || read_list(path_)["files"].contains(kPredictionsFile))
    result_files_.push_back(kPredictionsFile);
  std::error_code error;
  fs::path existing = fs::absolute(path_);
  while (!fs::exists(existing, error) && existing.has_relative_path()) {
    existing = existing.parent_path();
  }
  if (!fs::is_directory(existing, error)) {
    fail("@output_dir {}: {} is not a folder", path_.string(), existing.string());
  }
  if (access(existing.c_str(), W_OK | X_OK) != 0) {
    const std::string reason = std::generic_category().message(errno);
    fail("@output_dir {}: cannot write in {}: {}", path_.string(), existing.string(), reason);
  }
  if (fs::exists(path_, error)) lock();
}

const io::FolderLock& OutputFolder::lock() {
  if (!lock_) lock_ = io::FolderLock::try_to_take(path_);
  if (!lock_) {
    fail("another run is writing to {}. Wait for it, or choose another @output_dir",
         path_.string());
  }
  return *lock_;
}

void OutputFolder::claim(std::string run, fs::path resumed) {
  run_ = std::move(run);
  resumed_ = std::move(resumed);
  written_ = files_of_run();
  check();
}

void OutputFolder::check() const {
  if (overwrite_) return;
  const std::vector<std::string> files = files_in_the_way();
  if (files.empty()) return;
  const bool may_resume =
      resumed_.empty() && !last_run().empty() && !list_checkpoints(path_).empty();
  fail(
      "{} already holds {}, which this run did not write and would replace. Choose another "
      "@output_dir, or pass @overwrite_output_dir{}",
      path_.string(), join(files, 6),
      may_resume ? message(" or @resume_from_checkpoint=latest_checkpoint") : "");
}

std::string OutputFolder::last_run() const {
  const nlohmann::json list = read_list(path_);
  return list.is_null() ? recorded_run(path_).id : list["run"].get<std::string>();
}

std::vector<std::string> OutputFolder::model_files() const {
  std::vector<std::string> names = io::files_in(path_, io::Part::both);
  for (const std::string_view name : result_files_) {
    if (is_there(path_ / name)) names.emplace_back(name);
  }
  return names;
}

OutputFolder::Checksums OutputFolder::files_of_run() const {
  if (last_run() != run_) return {};
  Checksums files;
  if (const nlohmann::json list = read_list(path_); !list.is_null()) {
    for (const auto& [name, checksums] : list["files"].items()) {
      for (const nlohmann::json& checksum : checksums) {
        if (checksum.is_string()) files[name].insert(checksum.get<std::string>());
      }
    }
  } else if (holds_model_of_unlisted_run()) {
    for (const std::string& name : model_files()) {
      const bool is_written =
          is_there(resumed_ / name) || std::ranges::count(kResultFiles, name) > 0;
      if (is_written) files[name].insert(io::checksum_of(path_ / name));
    }
  }
  return files;
}

// For a folder without the list, as version 0.1 wrote them and as `cp out/*` leaves them.
bool OutputFolder::holds_model_of_unlisted_run() const {
  const std::string weights = "model.safetensors";
  if (!is_there(path_ / weights)) return false;
  if (recorded_run(path_).status == "finished") return true;
  const std::string checksum = io::checksum_of(path_ / weights);
  return std::ranges::any_of(list_checkpoints(path_), [&](const auto& checkpoint) {
    std::optional<Manifest> manifest = find_manifest(checkpoint.second);
    return manifest && manifest->run == run_ && manifest->files[weights].checksum == checksum;
  });
}

std::vector<std::string> OutputFolder::files_in_the_way() const {
  std::vector<std::string> files;
  for (const std::string& name : model_files()) {
    const auto own = written_.find(name);
    const bool is_own = own != written_.end() && fs::is_regular_file(path_ / name) &&
                        own->second.contains(io::checksum_of(path_ / name));
    if (!is_own) files.push_back(name);
  }
  // The rest is the run's from here on.
  if (is_open_) return files;

  const std::string last = last_run();
  if (last != run_ && is_there(path_ / io::kStagedFolder)) files.emplace_back(io::kStagedFolder);
  for (const std::string_view name : {io::kStagingFolder, kOutgoingCheckpoint}) {
    if (last.empty() && is_there(path_ / name)) files.emplace_back(name);
  }
  for (const auto& [step, checkpoint] : list_checkpoints(path_)) {
    // Beside its own, a run can have only those that it was allowed to overwrite.
    if (last == run_ && is_own_checkpoint(checkpoint)) continue;
    const std::optional<Manifest> manifest = find_manifest(checkpoint);
    if (!manifest || manifest->run != run_) files.push_back(checkpoint.filename());
  }
  for (const std::string_view name : kRecordFiles) {
    std::error_code absent;
    const bool has_content = fs::file_size(path_ / name, absent) > 0 && !absent;
    if (is_foreign_record(path_ / name) || (last.empty() && has_content)) files.emplace_back(name);
  }
  return files;
}

void OutputFolder::open() {
  if (is_open_) return;
  if (!lock_) {
    lock();
    check();
  }
  is_open_ = true;

  const fs::path waiting = path_ / kWaitingRecord;
  if (overwrite_ || !recorded_run(waiting).id.empty()) {
    std::error_code ignored;
    for (const std::string_view name : kRecordFiles) fs::remove(waiting / name, ignored);
    if (fs::is_directory(waiting, ignored)) fs::remove(waiting, ignored);
  }
  const auto is_in_folder = [&](std::string_view name) { return is_there(path_ / name); };
  keeps_old_record_ =
      overwrite_ && last_run() != run_ && std::ranges::any_of(kRecordFiles, is_in_folder);
  if (!keeps_old_record_) {
    replace_record();
    return;
  }
  io::create_folder(waiting);
  log(LogLevel::info, std::format("until this run saves a checkpoint or its model, its logs and "
                                  "report are in {}",
                                  waiting.string()));
}

fs::path OutputFolder::record_folder() const {
  return keeps_old_record_ ? path_ / kWaitingRecord : path_;
}

// The old logs go before the new ones come, so that the folder never has some of each.
void OutputFolder::replace_record() {
  for (const std::string_view name : std::views::reverse(kRecordFiles)) {
    if (name != kRunFile || recorded_run(path_).id != run_) fs::remove(path_ / name);
    io::AtomicFile::remove_leftovers(path_ / name);
  }
  write_list();
}

void OutputFolder::take_over() {
  if (!keeps_old_record_) return;
  const fs::path waiting = record_folder();
  replace_record();
  for (const std::string_view name : kRecordFiles) {
    if (is_there(waiting / name)) fs::rename(waiting / name, path_ / name);
  }
  keeps_old_record_ = false;
  std::error_code ignored;
  fs::remove(waiting, ignored);
}

void OutputFolder::save_model(const io::FolderWriter& write) {
  open();
  io::save_files(lock(), io::Part::both, [&](const fs::path& staging) {
    write(staging);
    for (const std::string& name : io::list_files(staging)) {
      written_[name].insert(io::checksum_of(staging / name));
    }
    take_over();
    write_list();
    for (const std::string_view name : result_files_) {
      fs::remove(path_ / name);
      io::AtomicFile::remove_leftovers(path_ / name);
    }
  });
}

void OutputFolder::save_results(std::string_view name, const nlohmann::json& results) {
  const std::string text =
      results.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
  written_[std::string(name)].insert(io::checksum_of_bytes(text));
  write_list();
  io::write_file(path_ / name, text);
}

void OutputFolder::save_predictions(const std::function<void(std::ostream&)>& write) {
  io::AtomicFile file(path_ / kPredictionsFile);
  std::ofstream out(file.temporary());
  write(out);
  written_[std::string(kPredictionsFile)].insert(io::checksum_of(file.temporary()));
  write_list();
  file.commit();
  log(LogLevel::info, std::format("wrote {}", (path_ / kPredictionsFile).string()));
}

void OutputFolder::write_list() const {
  io::AtomicFile::remove_leftovers(path_ / kListFile);
  io::write_json(path_ / kListFile, {{"run", run_}, {"files", written_}});
}

}  // namespace mezzo::train
