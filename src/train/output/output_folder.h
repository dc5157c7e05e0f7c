#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "io/files/folders.h"
#include "io/files/model_folder.h"

namespace mezzo::train {

// A run's output_dir. It has one owner, and without `overwrite` the run replaces nothing there
// but its own files and the logs of a run that saved nothing.
class OutputFolder {
 public:
  // Locks the folder if it exists. Throws InputError if a run could not write there, or if another
  // is at work in it.
  OutputFolder(std::filesystem::path path, bool overwrite, bool predicts = false);

  const std::filesystem::path& path() const { return path_; }

  // Names the run, and the checkpoint that it resumes if there is one. Throws as check() does.
  void claim(std::string run, std::filesystem::path resumed = {});

  // Throws InputError, naming them, if there are files that the run may not replace.
  void check() const;

  // Precedes all writing. Until then the folder is not created, since it might hide a Hub id.
  void open();

  // Where kRecordFiles go. While another run's are to be kept, that is a folder inside this one.
  std::filesystem::path record_folder() const;

  // Puts the run's record in the place of the earlier one, once it has something to show for it.
  void take_over();

  // Replaces the model and its tokenizer in one step, and removes the old one's results.
  void save_model(const io::FolderWriter& write);
  void save_results(std::string_view name, const nlohmann::json& results);
  void save_predictions(const std::function<void(std::ostream&)>& write);

 private:
  // By file, each checksum that the run has given it or was about to.
  using Checksums = std::map<std::string, std::set<std::string>>;

  const io::FolderLock& lock();
  std::vector<std::string> model_files() const;
  std::string last_run() const;
  Checksums files_of_run() const;
  bool holds_model_of_unlisted_run() const;
  std::vector<std::string> files_in_the_way() const;
  void replace_record();
  void write_list() const;

  std::filesystem::path path_;
  bool overwrite_;
  std::vector<std::string_view> result_files_;
  std::string run_;
  std::filesystem::path resumed_;
  std::optional<io::FolderLock> lock_;
  bool is_open_ = false;
  bool keeps_old_record_ = false;
  Checksums written_;
};

}  // namespace mezzo::train
