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
#include "io/files/file.h"

namespace mezzo::io {

// Where a tensor lies in its file: row-major and little-endian.
struct TensorEntry {
  Dtype dtype = Dtype::f32;
  std::vector<std::int64_t> shape;
  std::uint64_t offset = 0;  // from the start of the file
  std::uint64_t bytes = 0;
};

// Checks the whole header on opening and reads tensors on demand.
// A damaged file is an InputError that names the file and the tensor.
class SafetensorsReader {
 public:
  using Entries = std::map<std::string, TensorEntry, std::less<>>;

  explicit SafetensorsReader(std::filesystem::path path);

  const std::filesystem::path& path() const { return file_.path(); }
  const Entries& entries() const { return entries_; }

  // `destination` must have exactly entry.bytes bytes.
  void read(const TensorEntry& entry, std::span<std::byte> destination) const;

 private:
  InputFile file_;
  Entries entries_;
};

// A contiguous tensor in the caller's memory.
struct TensorView {
  std::string name;
  Dtype dtype = Dtype::f32;
  std::vector<std::int64_t> shape;
  std::span<const std::byte> data;
};

// Writes atomically and copies no data. The metadata is {"format": "pt"}, as Transformers expects.
// A repeated name, or data that does not match its shape, is a std::invalid_argument.
void write_safetensors(const std::filesystem::path& path, std::span<const TensorView> tensors);

}  // namespace mezzo::io
