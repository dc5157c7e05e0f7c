#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace mezzo::io {

class HubRepository;

// The files of a model, in a Transformers folder or on the Hugging Face Hub.
// Hub files are downloaded into the cache on first use. All sources of one model in a process
// take them from one commit. Not thread-safe.
class ModelSource {
 public:
  // An existing folder wins over a Hub id. Throws InputError if the name can be neither.
  // Does not use the network.
  explicit ModelSource(std::string name_or_path);

  // As it was given.
  const std::string& name() const { return name_; }

  // Empty if the model has no such file. A model that does not exist or is private throws instead,
  // and so does a file that cannot be asked for or downloaded.
  std::optional<std::filesystem::path> find(std::string_view filename) const;

  // The same, but a missing file is an InputError.
  std::filesystem::path require(std::string_view filename) const;

 private:
  std::string name_;
  std::shared_ptr<HubRepository> hub_;  // null for a folder
};

}  // namespace mezzo::io
