#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "io/limits.h"
#include "io/text/streams/text_stream.h"
#include "mezzo/io/records.h"

namespace mezzo {

// The file itself, its shards, or those that its pattern matches.
std::vector<std::filesystem::path> paths_of(const DataFile& file);

// Opens those one after another, and passes over empty ones.
class Shards {
 public:
  // Opens the first. Throws InputError if all are empty.
  explicit Shards(DataFile file, const limits::Limit& line_bytes = limits::kRecordBytes);

  bool next();
  bool are_several() const { return paths_.size() > 1; }
  bool is_last() const { return opened_ == paths_.size(); }

  // With the path of the one that is open.
  const DataFile& file() const { return file_; }
  // Null for Parquet.
  TextStream* text() { return text_ ? &*text_ : nullptr; }

 private:
  DataFile file_;
  limits::Limit line_bytes_;
  std::vector<std::filesystem::path> paths_;
  size_t opened_ = 0;
  std::optional<TextStream> text_;
};

}  // namespace mezzo
