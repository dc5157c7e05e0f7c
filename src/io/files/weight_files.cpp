#include "io/files/weight_files.h"

#include <algorithm>
#include <array>
#include <format>
#include <memory>
#include <optional>
#include <set>
#include <string_view>
#include <system_error>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "io/files/damage.h"
#include "io/files/hub/names.h"
#include "io/files/json_file.h"
#include "io/files/pytorch/bin_reader.h"
#include "io/files/safetensors.h"
#include "io/limits.h"

namespace mezzo::io {
namespace {

namespace fs = std::filesystem;

// In Transformers' order of preference.
constexpr auto kWeightFileNames =
    std::to_array<std::string_view>({"model.safetensors", "model.safetensors.index.json",
                                     "pytorch_model.bin", "pytorch_model.bin.index.json"});

// What to do about a file that holds weights, but is none of those.
std::optional<std::string_view> advice_for(const fs::path& file) {
  const std::string name = file.filename();
  const std::string extension = file.extension();
  if (extension == ".h5" || name.ends_with(".ckpt.index")) {
    return "holds TensorFlow weights: convert them to PyTorch with Transformers 4";
  }
  if (extension == ".msgpack") {
    return "holds Flax weights: convert them to PyTorch with Transformers 4";
  }
  if (extension == ".onnx" || name == "onnx") {
    return "is an ONNX export: pass the checkpoint that it was made from";
  }
  if (name.starts_with("adapter_model.")) {
    return "is an adapter, and needs its adapter_config.json";
  }
  if (extension == ".safetensors" || extension == ".pt" || extension == ".pth" ||
      name.starts_with("pytorch_model")) {
    return "needs one of those names, or the index if it is a shard";
  }
  return std::nullopt;
}

[[noreturn]] void fail_without_weights(const ModelSource& source) {
  const std::string problem =
      std::format("{} has no model.safetensors or pytorch_model.bin, and no index of their shards",
                  source.name());
  // A Hub id lists nothing: asking the Hub for such files would download them.
  std::error_code ignored;
  const std::set<fs::path> files(fs::directory_iterator(source.name(), ignored), {});
  for (const fs::path& file : files) {
    if (const auto advice = advice_for(file)) {
      fail("{}. Its {} {}", problem, file.filename().string(), *advice);
    }
  }
  fail("{}. Pass a model with PyTorch weights; TensorFlow, Flax and ONNX files are not read",
       problem);
}

// From each shard to the sorted names of its tensors.
std::map<std::string, std::vector<std::string>> read_index(const fs::path& path) {
  reject_git_lfs_pointer(InputFile(path));
  const nlohmann::json index = read_json_object(path);
  const auto weight_map = index.find("weight_map");
  if (weight_map == index.end() || !weight_map->is_object() || weight_map->empty()) {
    fail("{} needs a weight_map from the tensors' names to their shards", path.string());
  }
  limits::kTensors.check(weight_map->size(), path.native());
  std::map<std::string, std::vector<std::string>> shards;
  for (const auto& [tensor, shard] : weight_map->items()) {
    if (!shard.is_string() || !is_plain_path(shard.get<std::string>())) {
      fail("{} puts tensor {} in {}, which is not the name of a file inside the model's folder",
           path.string(), printable(tensor), printable(shard.dump()));
    }
    shards[shard.get<std::string>()].push_back(tensor);
  }
  return shards;
}

std::optional<std::string> first_absent(const std::vector<std::string>& wanted,
                                        const std::vector<std::string>& sorted) {
  for (const std::string& name : wanted) {
    if (!std::ranges::binary_search(sorted, name)) return name;
  }
  return std::nullopt;
}

}  // namespace

WeightFiles::WeightFiles(const ModelSource& source) {
  for (const std::string_view name : kWeightFileNames) {
    std::optional<fs::path> path = source.find(name);
    if (!path) continue;
    open(source, *std::move(path));
    return;
  }
  fail_without_weights(source);
}

WeightFiles::WeightFiles(const ModelSource& source, std::string_view filename) {
  open(source, source.require(filename));
}

void WeightFiles::open(const ModelSource& source, fs::path path) {
  path_ = std::move(path);
  if (path_.native().ends_with(".index.json")) {
    add_shards(source);
  } else {
    add_file(path_);
  }
}

void WeightFiles::read(const std::string& name, std::span<std::byte> destination) const {
  readers_.at(name)(destination);
}

std::vector<std::string> WeightFiles::add_file(const fs::path& file) {
  std::vector<std::string> names;
  const auto add = [&](const auto& reader) {
    for (const auto& [name, entry] : reader->entries()) {
      names.push_back(name);
      tensors_[name] = {.dtype = entry.dtype, .shape = entry.shape, .file = file};
      readers_[name] = [reader, stored = &entry](std::span<std::byte> destination) {
        reader->read(*stored, destination);
      };
    }
  };
  if (file.extension() == ".safetensors") {
    add(std::make_shared<SafetensorsReader>(file));
  } else {
    add(std::make_shared<BinReader>(file));
  }
  return names;
}

void WeightFiles::add_shards(const ModelSource& source) {
  constexpr std::string_view kAdvice = "the two come from different saves; copy the model again";
  for (const auto& [shard, listed] : read_index(path_)) {
    const std::optional<fs::path> file = source.find(shard);
    if (!file) {
      fail("{} lists the shard {}, which is missing: copy or download the model again",
           path_.string(), shard);
    }
    const std::vector<std::string> held = add_file(*file);
    if (const auto name = first_absent(listed, held)) {
      fail("{} lacks tensor {}, which {} puts there: {}", file->string(), printable(*name),
           path_.filename().string(), kAdvice);
    }
    if (const auto name = first_absent(held, listed)) {
      fail("{} holds tensor {}, which {} does not put there: {}", file->string(), printable(*name),
           path_.filename().string(), kAdvice);
    }
  }
}

}  // namespace mezzo::io
