#include "io/files/hub/cache.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <format>
#include <fstream>
#include <system_error>

#include <nlohmann/json.hpp>

#include "io/files/folders.h"
#include "io/files/hub/names.h"
#include "io/files/json_file.h"

namespace mezzo::io {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kAbsentNote = "absent";

std::string folder_name(std::string_view id, RepositoryKind kind) {
  std::string name =
      std::format("{}--{}", kind == RepositoryKind::model ? "models" : "datasets", id);
  if (const auto slash = name.find('/'); slash != std::string::npos) name.replace(slash, 1, "--");
  return name;
}

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

}  // namespace

HubCache::HubCache(const fs::path& root, std::string_view id, RepositoryKind kind)
    : folder_(root / folder_name(id, kind)), locks_(root / ".locks" / folder_name(id, kind)) {}

std::optional<std::string> HubCache::commit_of(std::string_view branch) const {
  const fs::path ref = folder_ / "refs" / branch;
  if (!is_file(ref)) return std::nullopt;
  std::string commit = read_file(ref);
  if (commit.ends_with('\n')) commit.pop_back();
  return is_commit(commit) ? std::optional(commit) : std::nullopt;
}

void HubCache::set_commit(std::string_view branch, std::string_view commit) const {
  if (commit_of(branch) == commit) return;
  create_folder(snapshot(commit));  // to huggingface_hub, a ref without a snapshot is damage
  const fs::path ref = folder_ / "refs" / branch;
  create_folder(ref.parent_path());
  write_file(ref, commit);
}

std::optional<fs::path> HubCache::find(std::string_view commit, std::string_view filename) const {
  const fs::path path = snapshot(commit) / filename;
  return is_file(path) ? std::optional(path) : std::nullopt;
}

bool HubCache::known_absent(std::string_view commit, std::string_view filename) const {
  return is_file(absence_mark(commit, filename));
}

// Failure is ignored, so that a read-only cache stays usable.
void HubCache::mark_absent(std::string_view commit, std::string_view filename) const {
  const fs::path mark = absence_mark(commit, filename);
  std::error_code ignored;
  fs::create_directories(mark.parent_path(), ignored);
  const Descriptor created(open(mark.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
}

HubCache::Evidence HubCache::evidence(std::string_view commit, std::string_view filename) const {
  if (const fs::path tree = folder_ / "trees" / std::format("{}.json", commit); is_file(tree)) {
    const nlohmann::json listing = read_json_object(tree);
    if (const auto files = listing.find("files"); files != listing.end()) {
      return files->contains(filename) ? Evidence::wanted : Evidence::absent;
    }
  }
  const fs::path path = note(commit, filename);
  if (!is_file(path)) return Evidence::none;
  return read_file(path) == kAbsentNote ? Evidence::absent : Evidence::wanted;
}

// Failure is ignored here too.
void HubCache::record(std::string_view commit, std::string_view filename, Evidence evidence) const {
  const fs::path path = note(commit, filename);
  std::error_code ignored;
  if (evidence == Evidence::none) {
    fs::remove(path, ignored);
    return;
  }
  fs::create_directories(path.parent_path(), ignored);
  std::ofstream(path) << (evidence == Evidence::absent ? kAbsentNote : "wanted");
}

std::optional<std::vector<std::string>> HubCache::listing(std::string_view commit) const {
  for (const char* place : {".mezzo", "trees"}) {
    const fs::path path = folder_ / place / std::format("{}.json", commit);
    if (!is_file(path)) continue;
    const nlohmann::json listed = read_json_object(path)["files"];
    std::vector<std::string> files;
    for (const auto& file : listed.items()) files.push_back(file.key());
    if (listed.is_object() && std::ranges::all_of(files, is_inner_path)) return files;
  }
  return std::nullopt;
}

void HubCache::set_listing(std::string_view commit, const std::vector<std::string>& files) const {
  nlohmann::json listed = nlohmann::json::object();
  for (const std::string& file : files) listed[file] = nullptr;
  create_folder(folder_ / ".mezzo");
  write_json(folder_ / ".mezzo" / std::format("{}.json", commit), {{"files", listed}});
}

fs::path HubCache::add(std::string_view filename, const RemoteFile& file,
                       const std::function<void(AtomicFile&)>& write_content) const {
  const Descriptor held =
      lock_to_share_work(locks_ / (file.etag + ".lock"), std::format("download {}", filename));
  fs::path link = snapshot(file.commit) / filename;
  if (is_file(link)) return link;

  const fs::path blob = folder_ / "blobs" / file.etag;
  std::error_code error;
  const std::uintmax_t size = fs::file_size(blob, error);
  if (error || size != file.size.value_or(size)) {
    create_folder(blob.parent_path());
    AtomicFile::remove_leftovers(blob);
    AtomicFile output(blob);
    write_content(output);
    output.commit();
  }

  create_folder(link.parent_path());
  if (!is_file(link)) {
    fs::remove(link);  // it may point at a deleted blob
    fs::create_symlink(blob.lexically_relative(link.parent_path()), link, error);
  }
  if (!is_file(link)) fs::rename(blob, link);  // the file system has no links
  return link;
}

fs::path HubCache::snapshot(std::string_view commit) const {
  return folder_ / "snapshots" / commit;
}

fs::path HubCache::note(std::string_view commit, std::string_view filename) const {
  return folder_ / ".mezzo" / commit / filename;
}

fs::path HubCache::absence_mark(std::string_view commit, std::string_view filename) const {
  return folder_ / ".no_exist" / commit / filename;
}

}  // namespace mezzo::io
