#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace mezzo::io {

class HubRepository;

// The files of an adapter, by peft's names.
inline constexpr std::string_view kAdapterConfig = "adapter_config.json";
inline constexpr std::string_view kAdapterWeights = "adapter_model.safetensors";
inline constexpr std::string_view kOlderAdapterWeights = "adapter_model.bin";
// Its config.json. Transformers takes a folder with a file of that name for a whole model.
inline constexpr std::string_view kAdaptedModelConfig = "mezzo_config.json";

// The files of a model, in a Transformers folder or on the Hugging Face Hub.
// Hub files are downloaded into the cache on first use. All sources of one model in a process
// take them from one commit. Not thread-safe.
class ModelSource {
 public:
  // An existing folder wins over a Hub id. Throws InputError if the name can be neither.
  // Does not use the network. `revision` replaces that of the Hub's options.
  explicit ModelSource(std::string name_or_path, const std::string& revision = "");

  // As it was given.
  const std::string& name() const { return name_; }

  // Empty if the model has no such file. A model that does not exist or is private throws instead,
  // and so does a file that cannot be asked for or downloaded.
  std::optional<std::filesystem::path> find(std::string_view filename) const;

  // Whether it is a folder with an adapter. peft saves no config.json there, and often no
  // tokenizer; `find` then gives those of the base.
  bool is_adapter() const { return is_adapter_; }

  // The model that an adapter is for, or else this one.
  const ModelSource& base() const;

  // The same as `find`, but a missing file is an InputError.
  std::filesystem::path require(std::string_view filename) const;

 private:
  std::optional<std::filesystem::path> find_in_folder(std::string_view filename) const;

  std::string name_;
  std::shared_ptr<HubRepository> hub_;  // null for a folder
  bool is_adapter_ = false;
  mutable std::shared_ptr<const ModelSource> base_;  // Opened on first use.
};

}  // namespace mezzo::io
