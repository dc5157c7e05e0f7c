#include "io/text/streams/shards.h"

#include <utility>

#include "base/fail.h"
#include "io/files/folders.h"

namespace mezzo {

std::vector<std::filesystem::path> paths_of(const DataFile& file) {
  return file.shards.empty() ? io::matching_files(file.path) : file.shards;
}

Shards::Shards(DataFile file, const limits::Limit& line_bytes)
    : file_(std::move(file)), line_bytes_(line_bytes), paths_(paths_of(file_)) {
  const std::string name = file_.path.string();
  file_.shards.clear();
  if (!next()) fail("{} is empty", name);
}

bool Shards::next() {
  while (!is_last()) {
    file_.path = paths_[opened_++];
    text_.reset();
    io::ByteStream bytes(file_.path);
    if (bytes.starts_with("PAR1\x15") ||
        (bytes.starts_with("PAR1") && io::format_extension(file_.path) == ".parquet")) {
      return true;
    }
    if (io::format_extension(file_.path) == ".parquet" && !bytes.starts_with(io::kGitLfsStart)) {
      fail("{} does not begin as a Parquet file does. Copy or download it again",
           file_.path.string());
    }
    if (!text_.emplace(file_, std::move(bytes), line_bytes_).is_blank()) return true;
  }
  return false;
}

}  // namespace mezzo
