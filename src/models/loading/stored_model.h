#pragma once

#include <torch/nn/module.h>

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/files/model_source.h"
#include "io/files/weight_files.h"
#include "mezzo/models/config.h"
#include "models/loading/families.h"
#include "models/loading/stored_adapter.h"

namespace mezzo {

// A published model, open for reading. Tensors and modules go by their names without the family's
// prefix, and with `weight` and `bias` for an old norm's `gamma` and `beta`. An adapter's
// tensors join those of its base, or replace them.
class StoredModel {
 public:
  // Reads the config only, so that one which Mezzo cannot build is refused before any download of
  // weights.
  explicit StoredModel(const std::string& name_or_path);

  const io::ModelSource& source() const { return source_; }
  const Config& config() const { return config_; }
  const Family& family() const { return family_of(config_); }

  bool has_module(std::string_view name);

  // In fp32; undefined if there is no such tensor.
  at::Tensor read(std::string_view name);

  // Whether the layer that predicts words is stored, with other values than the embeddings.
  bool has_own_output_layer();

  // If a tensor is stored as `from`, it goes by the name `to`, in place of any that had that name.
  void rename(std::string_view from, std::string_view to);

  // Gives memory to a model that was built under Uninitialized. Throws InputError first unless the
  // checkpoint has each of its weights, a pooler apart, and no others in the same modules.
  void allocate_if_stored(const torch::nn::Module& model);

  // Throws InputError if the matrix is stored with other rows than the config's `key` calls for.
  void require_rows(std::string_view name, int64_t rows, std::string_view key);

  // The encoder, with its weights uninitialised. Throws as `allocate_if_stored` does, and if it is
  // to have a decoder that the checkpoint lacks.
  std::shared_ptr<Encoder> build_encoder(EncoderParts parts);

  // Fills the parameters of `model`, as fp32. Those below the modules in `optional` are initialised
  // afresh if the checkpoint lacks them or has another shape. For any other, that is an InputError.
  // A stored adapter is added to the model, and what starts fresh is then trained whole.
  void load_into(torch::nn::Module& model, const std::vector<std::string>& optional = {});

  // Gives a model, on any device, the weights that it once saved here.
  void restore(const torch::nn::Module& model);

 private:
  // Opens the weights on first use.
  const io::WeightFiles& files();
  void add_adapter(io::WeightFiles& files, const StoredAdapter& adapter);
  std::vector<std::string> factors_for(const torch::nn::Module& model) const;
  void resolve_ties(const io::WeightFiles& files);
  // Whether a tensor of this name and shape is stored; if not, and it is `required`, throws.
  bool holds(const std::string& name, at::IntArrayRef shape, bool required);

  io::ModelSource source_;
  Config config_;
  std::optional<StoredAdapter> adapter_;
  std::optional<io::WeightFiles> files_;
  std::map<std::string, std::string, std::less<>> stored_names_;
};

// In fp32. Throws InputError if it is quantized or not finite.
at::Tensor read_weight(const io::WeightFiles& files, const std::string& name);

// Writes config.json and model.safetensors, or else the model's adapter. `copies` are further names
// for its tensors. `class_suffix` completes the Transformers class name. If that is the encoder's
// own class, names lose the prefix, so that it loads under any other head.
void save_model(const torch::nn::Module& model, const Config& config, std::string_view class_suffix,
                const std::filesystem::path& folder, const NamedTensors& copies = {});

// Throws InputError if saving an adapter into `folder` could replace its base.
void require_apart(const std::string& base, const std::filesystem::path& folder);

}  // namespace mezzo
