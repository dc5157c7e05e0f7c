#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "io/files/file.h"
#include "io/files/pytorch/state_dict.h"
#include "io/files/pytorch/zip_archive.h"

namespace mezzo::io {

// Reads a state dict that torch.save wrote, as a zip or in the form before PyTorch 1.6, and runs no
// code from it. Checks the layout on opening and reads tensors on demand.
// A damaged file is an InputError that names it. Not thread-safe.
class BinReader {
 public:
  explicit BinReader(std::filesystem::path path);

  const auto& entries() const { return state_.tensors; }

  // Contiguous, row-major and little-endian. `destination` must have exactly that size.
  void read(const StridedTensor& tensor, std::span<std::byte> destination) const;

 private:
  void open_zip();
  void open_older_form();
  void read_span(const StridedTensor& tensor, std::span<std::byte> bytes) const;

  InputFile file_;
  StateDict state_;

  std::optional<ZipArchive> zip_;
  std::string storage_folder_;  // in the zip
  bool big_endian_ = false;

  std::map<std::string, std::uint64_t> storage_offsets_;  // in the older form
};

}  // namespace mezzo::io
