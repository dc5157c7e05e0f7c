#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "mezzo/train/rows.h"

namespace mezzo::train {

// Scalars for TensorBoard.
class EventFile {
 public:
  // A new file in `folder`, which is made if need be. TensorBoard then drops what earlier files
  // there hold after `step`. Throws InputError if it cannot be written.
  EventFile(const std::filesystem::path& folder, int64_t step);

  // Leaves out any that is NaN.
  void add(int64_t step, std::string_view group, const Metrics& values);

 private:
  void write(int64_t step, const std::string& fields);

  std::filesystem::path path_;
  std::ofstream stream_;
};

}  // namespace mezzo::train
