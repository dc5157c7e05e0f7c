#include "io/files/model_folder.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>
#include <string>
#include <system_error>

#include "base/fail.h"
#include "base/remove_tree.h"
#include "io/files/file.h"
#include "io/files/folders.h"
#include "io/files/model_source.h"

namespace mezzo::io {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSavedWeights = "model.safetensors";

struct PartFile {
  std::string_view name;
  Part part;
  bool essential = false;  // Nothing loads a part that has none of these.
};

// New files arrive in this order. Of the old ones the essential leave first, also in this order,
// so that of a part's alternatives the one that loaders prefer stays longest.
constexpr auto kPartFiles = std::to_array<PartFile>({
    {"config.json", Part::model},
    {"generation_config.json", Part::model},
    {"mezzo.json", Part::model},
    {kAdaptedModelConfig, Part::model},
    {kAdapterConfig, Part::model},
    {"modules.json", Part::model},
    {"sentence_bert_config.json", Part::model},
    {"config_sentence_transformers.json", Part::model},
    {"tokenizer_config.json", Part::tokenizer},
    {"special_tokens_map.json", Part::tokenizer},
    {"added_tokens.json", Part::tokenizer},
    {"merges.txt", Part::tokenizer},
    {"vocab.json", Part::tokenizer, true},
    {"vocab.txt", Part::tokenizer, true},
    {"spiece.model", Part::tokenizer, true},
    {"sentencepiece.bpe.model", Part::tokenizer, true},
    {"tokenizer.json", Part::tokenizer, true},
    {kOlderAdapterWeights, Part::model, true},
    {kAdapterWeights, Part::model, true},
    {"pytorch_model.bin.index.json", Part::model, true},
    {"pytorch_model.bin", Part::model, true},
    {"model.safetensors.index.json", Part::model, true},
    {kSavedWeights, Part::model, true},
});

bool belongs_to(const PartFile& file, Part part) {
  return part == Part::both || file.part == part;
}

// A broken link is.
bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

void stage(const fs::path& folder, const FolderWriter& write) {
  const fs::path staging = folder / kStagingFolder;
  remove_tree(staging);
  try {
    create_folder(staging);
    write(staging);
  } catch (...) {
    std::error_code ignored;
    remove_tree(staging, ignored);
    throw;
  }
  remove_tree(folder / kStagedFolder);
  fs::rename(staging, folder / kStagedFolder);
}

// Those of sentence-transformers' modules, such as 2_Dense/config.json.
void add_module_files(const fs::path& folder, std::vector<std::string>& names) {
  std::error_code ignored;
  for (const fs::path& module : fs::directory_iterator(folder, ignored)) {
    const std::string name = module.filename();
    const std::string kind =
        name.substr(std::min(name.find_first_not_of("0123456789"), name.size()));
    if (kind == name || (kind != "_Pooling" && kind != "_Dense")) continue;
    for (const char* file : {"/config.json", "/model.safetensors", "/pytorch_model.bin"}) {
      if (is_present(folder / (name + file))) names.push_back(name + file);
    }
  }
}

void remove_part(const fs::path& folder, Part part) {
  for (const Part each : {Part::model, Part::tokenizer}) {
    for (const PartFile& file : kPartFiles) {
      if (file.part != each || !belongs_to(file, part)) continue;
      if (file.essential) fs::remove(folder / file.name);
      AtomicFile::remove_leftovers(folder / file.name);
    }
  }
  sync_folder(folder);
  for (const std::string& name : files_in(folder, part)) {
    fs::remove(folder / name);
    std::error_code not_empty;
    if (fs::path(name).has_parent_path()) fs::remove((folder / name).parent_path(), not_empty);
  }
}

// A name that kPartFiles lacks comes first.
std::vector<std::string> in_order_of_arrival(const std::set<std::string>& files) {
  std::vector<std::string> names(files.begin(), files.end());
  std::ranges::stable_sort(names, {}, [](const std::string& name) {
    const auto* known = std::ranges::find(kPartFiles, name, &PartFile::name);
    return known == kPartFiles.end() ? -1 : known - kPartFiles.begin();
  });
  return names;
}

}  // namespace

std::vector<std::string> files_in(const fs::path& folder, Part part) {
  std::vector<std::string> names;
  for (const PartFile& file : std::views::reverse(kPartFiles)) {
    if (belongs_to(file, part) && is_present(folder / file.name)) names.emplace_back(file.name);
  }
  if (part != Part::tokenizer) add_module_files(folder, names);
  return names;
}

bool is_tokenizer_file(std::string_view name) {
  const auto* known = std::ranges::find(kPartFiles, name, &PartFile::name);
  return known != kPartFiles.end() && known->part == Part::tokenizer;
}

void save_files(const fs::path& folder, Part part, const FolderWriter& write) {
  if (folder.filename() == kStagingFolder) {
    write(folder);
  } else {
    save_files(FolderLock::take(folder), part, write);
  }
}

void save_files(const FolderLock& lock, Part part, const FolderWriter& write) {
  const fs::path& folder = lock.folder();
  const fs::path staged = folder / kStagedFolder;
  stage(folder, write);
  remove_part(folder, part);
  const std::vector<std::string> names = in_order_of_arrival(list_files(staged));
  for (const std::string& name : names) {
    if (&name == &names.back()) {
      fs::rename(staged / name, folder / name);
    } else {
      AtomicFile::remove_leftovers(folder / name);
      copy_atomically(staged / name, folder / name);
    }
  }
  sync_folder(folder);
  remove_tree(staged);
}

void reject_unfinished_save(const fs::path& folder) {
  const fs::path staged = folder / kStagedFolder;
  for (const std::string_view weights : {kSavedWeights, kAdapterWeights}) {
    if (!is_present(staged / weights) || is_present(folder / weights)) continue;
    fail("a save into {} was cut short, or is still going on. What it wrote is whole in {}",
         folder.string(), staged.string());
  }
}

}  // namespace mezzo::io
