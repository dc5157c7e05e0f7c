#include "train/resuming/stock_state.h"

#include <torch/optim/optimizer.h>
#include <torch/serialize/archive.h>

#include "base/fail.h"
#include "io/files/file.h"

namespace mezzo::train {

void save_stock_state(const torch::optim::Optimizer& optimizer, const std::filesystem::path& file) {
  torch::serialize::OutputArchive archive;
  optimizer.save(archive);
  // LibTorch's writer cannot be left by an exception, such as that of a full disk.
  std::string bytes;
  archive.save_to([&](const void* data, size_t size) {
    bytes.append(static_cast<const char*>(data), size);
    return size;
  });
  io::write_file(file, bytes);
}

void load_stock_state(torch::optim::Optimizer& optimizer, const std::filesystem::path& file) {
  try {
    torch::serialize::InputArchive archive;
    archive.load_from(file.string());
    optimizer.load(archive);
  } catch (const c10::Error& error) {
    fail("{} is not the state of this optimizer: {}", file.string(),
         error.what_without_backtrace());
  }
}

}  // namespace mezzo::train
