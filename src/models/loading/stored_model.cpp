#include "models/loading/stored_model.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <format>
#include <ranges>
#include <set>

#include <nlohmann/json.hpp>

#include "base/describe.h"
#include "base/fail.h"
#include "base/join.h"
#include "base/module_path.h"
#include "io/files/json_file.h"
#include "io/files/model_folder.h"
#include "mezzo/core/log.h"
#include "mezzo/core/modules.h"
#include "mezzo/io/tensor_file.h"
#include "models/loading/tensor_bytes.h"

namespace mezzo {
namespace {

constexpr size_t kNamesShown = 6;

// Old checkpoints hold buffers of indices, which no model reads.
bool is_unused(const std::string& name, const Family& family) {
  const auto ends_in = [&](std::string_view end) { return name.ends_with(end); };
  return ends_in(".position_ids") || ends_in(".token_type_ids") ||
         std::ranges::any_of(family.unused_tensors, ends_in);
}

// The one spelling under which a parameter and a stored tensor are compared.
std::string canonical_name(const std::string& stored, std::string_view prefix) {
  std::string name = without_prefix(stored, prefix);
  if (name.ends_with(".gamma")) name.replace(name.rfind('.'), std::string::npos, ".weight");
  if (name.ends_with(".beta")) name.replace(name.rfind('.'), std::string::npos, ".bias");
  return name;
}

at::ScalarType float_type(const io::StoredTensor& tensor, const std::string& name) {
  if (tensor.dtype == io::Dtype::f32) return at::kFloat;
  if (tensor.dtype == io::Dtype::f16) return at::kHalf;
  if (tensor.dtype == io::Dtype::bf16) return at::kBFloat16;
  if (tensor.dtype == io::Dtype::f64) return at::kDouble;
  fail(
      "{}: tensor {} is {}, but weights must be F32, F16, BF16 or F64; use a checkpoint that is "
      "not quantized",
      tensor.file.string(), name, io::dtype_name(tensor.dtype));
}

void read_into(const at::Tensor& master, const io::WeightFiles& files, const std::string& name) {
  const io::StoredTensor& tensor = files.tensors().at(name);
  const at::ScalarType type = float_type(tensor, name);
  const at::Tensor stored = type == master.scalar_type() ? master : at::empty_like(master, type);
  files.read(name, bytes_of(stored));
  master.copy_(stored);
  // The sum is a quick way to clear nearly every tensor.
  if (!std::isfinite(master.sum().item<double>()) && !master.isfinite().all().item<bool>()) {
    fail(
        "{}: tensor {} holds NaN or infinity; the checkpoint is damaged, or comes from a run that "
        "diverged",
        tensor.file.string(), name);
  }
}

bool same_values(const io::WeightFiles& files, const std::string& a, const std::string& b) {
  return read_weight(files, a).equal(read_weight(files, b));
}

constexpr std::string_view kCheckThePair = "check that the two files belong together";

}  // namespace

at::Tensor read_weight(const io::WeightFiles& files, const std::string& name) {
  at::Tensor tensor = at::empty(files.tensors().at(name).shape, at::kFloat);
  read_into(tensor, files, name);
  return tensor;
}

StoredModel::StoredModel(const std::string& name_or_path)
    : source_(name_or_path), config_(Config::read(source_.require("config.json"))) {
  if (source_.is_adapter()) adapter_.emplace(source_).amend(config_, family());
}

const io::WeightFiles& StoredModel::files() {
  if (files_) return *files_;
  const std::string named = config_.text("transformers_weights", "");
  io::WeightFiles& files =
      named.empty() ? files_.emplace(source_.base()) : files_.emplace(source_.base(), named);
  for (const auto& entry : files.tensors()) {
    const std::string& name = entry.first;
    if (is_unused(name, family())) continue;
    const auto [twin, is_new] = stored_names_.emplace(canonical_name(name, family().prefix), name);
    if (!is_new) {
      fail("{}: tensors {} and {} are the same weight; remove one", files.path().string(),
           twin->second, name);
    }
  }
  resolve_ties(files);
  if (adapter_) add_adapter(files, *adapter_);
  return files;
}

void StoredModel::add_adapter(io::WeightFiles& files, const StoredAdapter& adapter) {
  for (const std::string& name : files.add_file(adapter.weights())) {
    stored_names_[canonical_name(adapter.name_in_model(name), family().prefix)] = name;
  }
}

// Without those of another task's head.
std::vector<std::string> StoredModel::factors_for(const torch::nn::Module& model) const {
  std::set<std::string> modules;
  for (const std::string& name : model.named_parameters().keys())
    modules.insert(module_of(canonical_name(name, family().prefix)));
  std::vector<std::string> names;
  for (const auto& [name, stored] : stored_names_) {
    if (is_lora_factor(name) && modules.contains(module_of(name))) names.push_back(name);
  }
  return names;
}

// A tied tensor may be stored under any or all of its names. Afterwards it has that of the table.
void StoredModel::resolve_ties(const io::WeightFiles& files) {
  const EmbeddingNames& names = family().embeddings;
  const std::string& table = names.table;
  for (const std::string& copy : names.copies) {
    const auto stored = stored_names_.extract(copy);
    if (!stored) continue;
    const auto [first, is_new] = stored_names_.emplace(table, stored.mapped());
    if (!is_new && !same_values(files, first->second, stored.mapped())) {
      fail("{}: tensors {} and {} differ, but this model has one table of embeddings; remove one",
           files.path().string(), first->second, stored.mapped());
    }
  }
  if (!stored_names_.contains(table) && config_.flag("tie_word_embeddings", true)) {
    if (const auto stored = stored_names_.extract(names.output)) {
      stored_names_.emplace(table, stored.mapped());
    }
  }
}

bool StoredModel::has_module(std::string_view name) {
  files();
  return std::ranges::any_of(stored_names_,
                             [&](const auto& entry) { return module_of(entry.first) == name; });
}

bool StoredModel::has_own_output_layer() {
  const io::WeightFiles& weights = files();
  const auto output = stored_names_.find(family().embeddings.output);
  const auto table = stored_names_.find(family().embeddings.table);
  if (output == stored_names_.end()) return false;
  if (table == stored_names_.end() || !same_values(weights, table->second, output->second)) {
    return true;
  }
  stored_names_.erase(output);
  return false;
}

void StoredModel::rename(std::string_view from, std::string_view to) {
  files();
  if (const auto stored = stored_names_.extract(std::string(from))) {
    stored_names_[std::string(to)] = stored.mapped();
  }
}

at::Tensor StoredModel::read(std::string_view name) {
  const io::WeightFiles& weights = files();
  const auto stored = stored_names_.find(name);
  return stored != stored_names_.end() ? read_weight(weights, stored->second) : at::Tensor();
}

bool StoredModel::holds(const std::string& name, at::IntArrayRef shape, bool required) {
  const io::WeightFiles& weights = files();
  const auto stored = stored_names_.find(canonical_name(name, family().prefix));
  if (stored == stored_names_.end()) {
    if (!required) return false;
    if (adapter_) adapter_->refuse_base(std::format("neither has the tensor {}", name));
    fail(
        "{}: tensor {} is missing; the checkpoint is incomplete, does not match config.json, or "
        "was not trained for this task",
        weights.path().string(), name);
  }
  const io::StoredTensor& tensor = weights.tensors().at(stored->second);
  if (shape == tensor.shape) return true;
  if (!required) return false;
  if (adapter_) {
    adapter_->refuse_base(std::format("{} is {} and not {}", name,
                                      describe(at::IntArrayRef(tensor.shape)), describe(shape)));
  }
  fail("{}: tensor {} has shape {}, but config.json calls for {}; {}", tensor.file.string(),
       stored->second, describe(at::IntArrayRef(tensor.shape)), describe(shape), kCheckThePair);
}

void StoredModel::allocate_if_stored(const torch::nn::Module& model) {
  const io::WeightFiles& weights = files();
  const std::string prefix = std::format("{}.", family().prefix);
  const bool is_prefixed = std::ranges::any_of(
      stored_names_, [&](const auto& entry) { return entry.second.starts_with(prefix); });
  auto unused = stored_names_;
  std::set<std::string> modules;
  for (const auto& parameter : model.named_parameters()) {
    const std::string& name = parameter.key();
    if (module_of(name) == "pooler") continue;
    holds(is_prefixed ? prefix + name : name, parameter->sizes(), /*required=*/true);
    modules.insert(module_of(name));
    unused.erase(name);
  }
  std::erase_if(unused, [&](const auto& entry) {
    return !modules.contains(module_of(entry.first)) || (adapter_ && is_lora_factor(entry.first));
  });
  if (!unused.empty()) {
    fail("{} holds layers that config.json does not call for: {}; {}", weights.path().string(),
         join(std::views::values(unused), kNamesShown), kCheckThePair);
  }
  allocate_parameters(model);
}

void StoredModel::require_rows(std::string_view name, int64_t rows, std::string_view key) {
  const io::WeightFiles& weights = files();
  const auto stored = stored_names_.find(name);
  if (stored == stored_names_.end()) return;
  const io::StoredTensor& tensor = weights.tensors().at(stored->second);
  if (!tensor.shape.empty() && tensor.shape.front() == rows) return;
  fail("{}: tensor {} has shape {}, but {} in config.json calls for {} rows; {}",
       tensor.file.string(), stored->second, describe(at::IntArrayRef(tensor.shape)), key, rows,
       kCheckThePair);
}

std::shared_ptr<Encoder> StoredModel::build_encoder(EncoderParts parts) {
  std::shared_ptr<Encoder> encoder = outline_encoder(config_, parts);
  if (parts.decoder && family().decoder_is_optional && !has_module("decoder")) {
    fail(
        "{} has no decoder, so it cannot give a result for each token. It is the -base form, for "
        "classification; use the checkpoint of the same name without -base",
        source_.name());
  }
  allocate_if_stored(*encoder);
  return encoder;
}

void StoredModel::load_into(torch::nn::Module& model, const std::vector<std::string>& optional) {
  const io::WeightFiles& weights = files();
  const std::vector<std::string> factors =
      adapter_ ? factors_for(model) : std::vector<std::string>();
  if (adapter_) {
    if (factors.empty()) adapter_->refuse_base("it adapts no layer of this model");
    adapter_->attach(model, factors);
  }
  auto unused = stored_names_;
  std::vector<std::string> fresh;
  for (const auto& parameter : model.named_parameters()) {
    const std::string name = canonical_name(parameter.key(), family().prefix);
    if (holds(parameter.key(), parameter->sizes(),
              /*required=*/is_lora_factor(name) ||
                  std::ranges::count(optional, module_of(name)) == 0)) {
      read_into(parameter->detach(), weights, stored_names_.at(name));
    } else {
      family().initialize(name, parameter->detach(), config_);
      fresh.push_back(parameter.key());
    }
    unused.erase(name);
  }
  if (adapter_) {
    for (const std::string& name : factors) {
      if (unused.contains(name))
        adapter_->refuse_base(std::format("no linear layer takes {}", name));
    }
    adapter_->require_its_base(model, config_);
    for (const std::string& name : fresh)
      train_whole(model, {module_of(canonical_name(name, family().prefix))});
  }
  const auto list = [&](std::string_view what, const auto& names) {
    if (names.empty()) return;
    log(LogLevel::info, std::format("{}: {}: {}", source_.name(), what, join(names, kNamesShown)));
  };
  list("starting fresh", fresh);
  list("not used", std::views::values(unused));  // Another task's head.
}

void StoredModel::restore(const torch::nn::Module& model) {
  for (const auto& parameter : model.named_parameters()) {
    if (adapter_ && !parameter->requires_grad()) continue;
    holds(parameter.key(), parameter->sizes(), /*required=*/true);
    parameter->detach().copy_(read(canonical_name(parameter.key(), family().prefix)));
  }
}

void require_apart(const std::string& base, const std::filesystem::path& folder) {
  if (base.empty()) {
    fail("an adapter is saved with the name of its base. Set base_model_name_or_path, or merge it");
  }
  std::error_code ignored;
  const bool is_staging = folder.filename() == io::kStagingFolder;
  const std::filesystem::path target = is_staging ? folder.parent_path() : folder;
  const std::filesystem::path place = std::filesystem::canonical(base, ignored);
  const bool is_checkpoint = place.filename().native().starts_with("checkpoint-");
  if (std::filesystem::equivalent(place, target, ignored) ||
      (is_checkpoint && std::filesystem::equivalent(place.parent_path(), target, ignored))) {
    fail("{} holds the base of this adapter, which needs it. Save the adapter in another folder",
         target.string());
  }
}

void save_model(const torch::nn::Module& model, const Config& config, std::string_view class_suffix,
                const std::filesystem::path& folder, const NamedTensors& copies) {
  const Family& family = family_of(config);
  const std::shared_ptr<const LoraOptions> lora = lora_of(model);
  if (lora) require_apart(lora->base_model_name_or_path, folder);
  NamedTensors masters = copies;
  for (const auto& parameter : model.named_parameters()) {
    const std::string& name = parameter.key();
    masters[class_suffix == family.encoder_suffix ? without_prefix(name, family.prefix) : name] =
        lora ? *parameter : parameter->detach().to(at::kCPU, at::kFloat);
  }
  nlohmann::json saved = nlohmann::json::parse(config.dump());
  saved["model_type"] = family.model_type;
  saved["architectures"] = nlohmann::json::array({family.class_stem + std::string(class_suffix)});
  saved["dtype"] = "float32";
  // These described the checkpoint that the model came from.
  for (const char* stale : {"torch_dtype", "_name_or_path", "transformers_version"}) {
    saved.erase(stale);
  }
  if (lora) {
    saved[kBaseChecksumKey] = base_checksums(model, family);
  } else {
    saved.erase(kBaseChecksumKey);
    saved.erase("transformers_weights");
  }
  io::save_files(folder, io::Part::model, [&](const std::filesystem::path& staging) {
    if (lora) {
      write_adapter(staging, *lora, masters, family, class_suffix);
    } else {
      save_tensors(staging / "model.safetensors", masters);
    }
    io::write_json(staging / (lora ? io::kAdaptedModelConfig : "config.json"), saved);
  });
}

}  // namespace mezzo
