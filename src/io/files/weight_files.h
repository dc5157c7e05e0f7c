#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/files/dtype.h"
#include "io/files/model_source.h"

namespace mezzo::io {

struct StoredTensor {
  Dtype dtype = Dtype::f32;
  std::vector<std::int64_t> shape;
  std::filesystem::path file;  // for messages
};

// A model's tensors, from the first that it has of model.safetensors, its shards,
// pytorch_model.bin and its shards. Opening checks every file's layout; data is read on demand.
// A missing or damaged file is an InputError that names it. Not thread-safe.
class WeightFiles {
 public:
  explicit WeightFiles(const ModelSource& source);
  // From this file or index instead.
  WeightFiles(const ModelSource& source, std::string_view filename);

  // Takes in the tensors of a further file, and returns their names, sorted.
  std::vector<std::string> add_file(const std::filesystem::path& file);

  // The one weights file, or the index of the shards.
  const std::filesystem::path& path() const { return path_; }

  const std::map<std::string, StoredTensor, std::less<>>& tensors() const { return tensors_; }

  // Contiguous and row-major, in the stored dtype. `destination` must have exactly that size.
  void read(const std::string& name, std::span<std::byte> destination) const;

 private:
  void open(const ModelSource& source, std::filesystem::path path);
  void add_shards(const ModelSource& source);

  std::filesystem::path path_;
  std::map<std::string, StoredTensor, std::less<>> tensors_;
  std::map<std::string, std::function<void(std::span<std::byte>)>> readers_;
};

}  // namespace mezzo::io
