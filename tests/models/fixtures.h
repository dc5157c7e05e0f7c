#pragma once

#include <torch/types.h>
#include <nlohmann/json.hpp>

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "io/files/json_file.h"
#include "io/files/safetensors.h"
#include "mezzo/core/batch.h"
#include "support/files.h"

namespace mezzo::test {

using Tensors = std::map<std::string, at::Tensor>;

inline const std::map<io::Dtype, at::ScalarType>& dtypes() {
  static const std::map<io::Dtype, at::ScalarType> types{{io::Dtype::f32, at::kFloat},
                                                         {io::Dtype::f16, at::kHalf},
                                                         {io::Dtype::bf16, at::kBFloat16},
                                                         {io::Dtype::i64, at::kLong}};
  return types;
}

inline std::span<std::byte> bytes_of(const at::Tensor& x) {
  return {static_cast<std::byte*>(x.data_ptr()), x.nbytes()};
}

inline Tensors read_tensors(const std::filesystem::path& path) {
  const io::SafetensorsReader file(path);
  Tensors tensors;
  for (const auto& [name, entry] : file.entries()) {
    tensors[name] = at::empty(entry.shape, dtypes().at(entry.dtype));
    file.read(entry, bytes_of(tensors[name]));
  }
  return tensors;
}

inline void write_tensors(const std::filesystem::path& path, const Tensors& tensors) {
  std::vector<io::TensorView> views;
  for (const auto& [name, tensor] : tensors) {
    for (const auto& [dtype, type] : dtypes()) {
      if (type == tensor.scalar_type())
        views.push_back({name, dtype, tensor.sizes().vec(), bytes_of(tensor)});
    }
  }
  io::write_safetensors(path, views);
}

// A checkpoint with a batch and Transformers' results for it; see scripts/make_bert_fixtures.py
// and make_family_fixtures.py.
struct Fixture {
  explicit Fixture(const std::string& name) : folder(fixture(name)) {}

  std::filesystem::path folder;
  Tensors expected = read_tensors(folder / "expected.safetensors");
  Batch batch = Batch::from_padded(expected.at("input_ids"), expected.at("attention_mask"),
                                   expected.at("token_type_ids"), expected.at("labels"));
};

// A fixture's config and weights, to change and load.
struct EditedCopy {
  explicit EditedCopy(const std::string& name)
      : config(io::read_json_object(fixture(name) / "config.json")),
        weights(read_tensors(fixture(name) / "model.safetensors")) {}

  // Returns the folder.
  std::filesystem::path write() const {
    io::write_json(folder.path() / "config.json", config);
    write_tensors(folder.path() / "model.safetensors", weights);
    return folder.path();
  }

  nlohmann::json config;
  Tensors weights;
  TempDir folder;
};

}  // namespace mezzo::test
