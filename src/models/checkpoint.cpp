#include "models/checkpoint.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <format>
#include <map>
#include <set>
#include <span>

#include "core/describe.h"
#include "core/fail.h"
#include "io/files/file.h"
#include "io/files/safetensors.h"
#include "mezzo/core/log.h"
#include "models/family.h"
#include "models/modules.h"

namespace mezzo {
namespace {

constexpr std::string_view kWeightsFile = "model.safetensors";

std::filesystem::path weights_path(const io::ModelSource& source) {
  if (const auto path = source.find(kWeightsFile)) return *path;
  fail(
      "{} has no {}. Mezzo reads neither shards nor pytorch_model.bin: load such a checkpoint in "
      "Transformers and call save_pretrained",
      source.name(), kWeightsFile);
}

// The one spelling under which a parameter and a stored tensor are compared.
std::string canonical_name(std::string name, std::string_view prefix) {
  if (name.starts_with(std::format("{}.", prefix))) name.erase(0, prefix.size() + 1);
  if (name.ends_with(".gamma")) name.replace(name.rfind('.'), std::string::npos, ".weight");
  if (name.ends_with(".beta")) name.replace(name.rfind('.'), std::string::npos, ".bias");
  return name;
}

// From canonical to stored names. Index buffers, which old checkpoints hold, are left out.
std::map<std::string, std::string> stored_names(const io::SafetensorsReader& file,
                                                std::string_view prefix) {
  std::map<std::string, std::string> names;
  for (const auto& [name, entry] : file.entries()) {
    if (name.ends_with(".position_ids") || name.ends_with(".token_type_ids")) continue;
    const auto [twin, is_new] = names.emplace(canonical_name(name, prefix), name);
    if (!is_new) {
      fail("{}: tensors {} and {} are the same weight; remove one", file.path().string(),
           twin->second, name);
    }
  }
  return names;
}

at::ScalarType float_type(const io::SafetensorsReader& file, const std::string& name) {
  const io::Dtype dtype = file.entries().at(name).dtype;
  if (dtype == io::Dtype::f32) return at::kFloat;
  if (dtype == io::Dtype::f16) return at::kHalf;
  if (dtype == io::Dtype::bf16) return at::kBFloat16;
  if (dtype == io::Dtype::f64) return at::kDouble;
  fail(
      "{}: tensor {} is {}, but weights must be F32, F16, BF16 or F64; use a checkpoint that is "
      "not quantized",
      file.path().string(), name, io::dtype_name(dtype));
}

std::span<std::byte> bytes_of(const at::Tensor& tensor) {
  return {static_cast<std::byte*>(tensor.data_ptr()), tensor.nbytes()};
}

void read_into(const at::Tensor& parameter, const io::SafetensorsReader& file,
               const std::string& name) {
  const at::Tensor master = parameter.detach();
  const at::ScalarType type = float_type(file, name);
  const at::Tensor stored = type == master.scalar_type() ? master : at::empty_like(master, type);
  file.read(file.entries().at(name), bytes_of(stored));
  master.copy_(stored);
  // The sum is a quick way to clear nearly every tensor.
  if (!std::isfinite(master.sum().item<double>()) && !master.isfinite().all().item<bool>()) {
    fail(
        "{}: tensor {} holds NaN or infinity; the checkpoint is damaged, or comes from a run that "
        "diverged",
        file.path().string(), name);
  }
}

std::string listed(const std::vector<std::string>& names) {
  constexpr size_t kShown = 6;
  std::string text;
  for (size_t i = 0; i < std::min(names.size(), kShown); ++i)
    text += (i > 0 ? ", " : "") + names[i];
  return names.size() > kShown ? std::format("{} and {} more", text, names.size() - kShown) : text;
}

// Another job's head is expected to go unused. Part of the encoder is not.
void log_unused(const std::map<std::string, std::string>& unused,
                const std::set<std::string>& modules, const std::string& source) {
  std::vector<std::string> names;
  bool surprising = false;
  for (const auto& [canonical, stored] : unused) {
    names.push_back(stored);
    surprising = surprising || modules.contains(canonical.substr(0, canonical.find('.')));
  }
  if (names.empty()) return;
  log(surprising ? LogLevel::warning : LogLevel::info,
      std::format("{}: not used: {}", source, listed(names)));
}

}  // namespace

void load_weights(const torch::nn::Module& model, const io::ModelSource& source,
                  const Config& config, const std::vector<std::string>& optional) {
  const std::string_view prefix = family_of(config).prefix;
  const io::SafetensorsReader file(weights_path(source));
  std::map<std::string, std::string> unused = stored_names(file, prefix);
  std::set<std::string> modules;
  std::vector<std::string> fresh;

  for (const auto& parameter : model.named_parameters()) {
    const std::string name = canonical_name(parameter.key(), prefix);
    const std::string& module = *modules.insert(name.substr(0, name.find('.'))).first;
    const auto stored = unused.extract(name);
    const at::IntArrayRef shape =
        stored ? file.entries().at(stored.mapped()).shape : at::IntArrayRef();
    if (stored && shape == parameter->sizes()) {
      read_into(*parameter, file, stored.mapped());
    } else if (std::ranges::count(optional, module) > 0) {
      initialize(name, *parameter, config);
      fresh.push_back(parameter.key());
    } else if (stored) {
      fail(
          "{}: tensor {} has shape {}, but config.json calls for {}; check that the two files "
          "belong together",
          file.path().string(), stored.mapped(), describe(shape), describe(parameter->sizes()));
    } else {
      fail(
          "{}: tensor {} is missing; the checkpoint is incomplete, or was not trained for this "
          "task",
          file.path().string(), parameter.key());
    }
  }
  if (!fresh.empty()) {
    log(LogLevel::info, std::format("{}: starting fresh: {}", source.name(), listed(fresh)));
  }
  log_unused(unused, modules, source.name());
}

void save_checkpoint(const torch::nn::Module& model, Config config, std::string_view class_suffix,
                     const std::filesystem::path& folder) {
  std::vector<at::Tensor> masters;
  std::vector<io::TensorView> views;
  for (const auto& parameter : model.named_parameters()) {
    masters.push_back(parameter->detach().to(at::kCPU, at::kFloat).contiguous());
    views.push_back(
        {parameter.key(), io::Dtype::f32, parameter->sizes().vec(), bytes_of(masters.back())});
  }
  io::create_folder(folder);
  // The large file first: if it fails, the folder still holds the model that it held.
  io::write_safetensors(folder / kWeightsFile, views);
  const Family& family = family_of(config);
  config.set("model_type", family.model_type);
  config.save(folder / "config.json", std::format("{}{}", family.class_stem, class_suffix));
}

}  // namespace mezzo
