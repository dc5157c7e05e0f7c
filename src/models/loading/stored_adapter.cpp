#include "models/loading/stored_adapter.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <set>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/module_path.h"
#include "io/files/json_file.h"
#include "io/files/weight_files.h"
#include "mezzo/io/tensor_file.h"
#include "models/loading/families.h"

namespace mezzo {
namespace {

using nlohmann::json;

constexpr std::string_view kPeftPrefix = "base_model.model.";

struct PeftTask {
  std::string_view type;
  std::string_view class_suffix;
};

constexpr auto kPeftTasks = std::to_array<PeftTask>({{"SEQ_CLS", "ForSequenceClassification"},
                                                     {"TOKEN_CLS", "ForTokenClassification"},
                                                     {"QUESTION_ANS", "ForQuestionAnswering"},
                                                     {"SEQ_2_SEQ_LM", "ForConditionalGeneration"},
                                                     {"FEATURE_EXTRACTION", "Model"}});

// Empty unless it is a list.
std::vector<std::string> names_in(const Config& config, std::string_view key) {
  const json names = json::parse(config.json(key));
  if (!names.is_array()) return {};
  if (!std::ranges::all_of(names, &json::is_string)) config.reject(key, "it must list names");
  return names;
}

LoraOptions read_options(const Config& config) {
  config.choice("peft_type", {"LORA"});
  config.choice("bias", {"none"});
  config.require_off({"use_dora", "use_qalora", "lora_bias", "fan_in_fan_out", "rank_pattern",
                      "alpha_pattern", "layer_replication", "trainable_token_indices",
                      "target_parameters", "alora_invocation_tokens", "arrow_config",
                      "use_bdlora"});
  // The other ways to start change the base's weights.
  if (config.json("init_lora_weights").starts_with('"'))
    config.choice("init_lora_weights", {"gaussian", "eva", "orthogonal"});
  LoraOptions options{.r = config.size("r", 8),
                      .alpha = config.real("lora_alpha", 8, 0, 1e9),
                      .dropout = config.fraction("lora_dropout", 0),
                      .modules_to_save = names_in(config, "modules_to_save"),
                      .base_model_name_or_path = config.text("base_model_name_or_path", ""),
                      .revision = config.text("revision", "")};
  if (config.flag("use_rslora", false)) options.alpha *= std::sqrt(options.r);
  if (config.json("layers_to_transform") == "null" && config.json("exclude_modules") == "null") {
    options.target_modules = names_in(config, "target_modules");
  }
  return options;
}

}  // namespace

StoredAdapter::StoredAdapter(const io::ModelSource& source)
    : name_(source.name()),
      config_(Config::read(source.require(io::kAdapterConfig))),
      weights_(std::filesystem::path(name_) / io::kAdapterWeights),
      has_own_config_(source.find(io::kAdaptedModelConfig).has_value()),
      options_(read_options(config_)) {
  if (!std::filesystem::exists(weights_)) weights_.replace_filename(io::kOlderAdapterWeights);
  if (!std::filesystem::exists(weights_))
    fail("the adapter {} has no {}", name_, io::kAdapterWeights);
}

std::string StoredAdapter::name_in_model(const std::string& stored) const {
  if (!stored.starts_with(kPeftPrefix)) {
    fail("{}: the name of tensor {} does not start with {}, as peft's do", weights_.string(),
         stored, kPeftPrefix);
  }
  return stored.substr(kPeftPrefix.size());
}

void StoredAdapter::amend(Config& config, const Family& family) const {
  const auto* task = std::ranges::find(kPeftTasks, config_.text("task_type", ""), &PeftTask::type);
  if (has_own_config_ || task == kPeftTasks.end()) return;
  config.set_json("architectures",
                  json::array({family.class_stem + std::string(task->class_suffix)}).dump());
  if (!task->type.ends_with("_CLS")) return;

  const ClassHead& head = task->type == "SEQ_CLS" ? family.text_head : family.token_head;
  const io::WeightFiles files{io::ModelSource(name_), weights_.filename().native()};
  const auto output = files.tensors().find(std::format("{}{}.weight", kPeftPrefix, head.output));
  if (output == files.tensors().end() || output->second.shape.empty()) return;
  const int64_t classes = output->second.shape.front();
  if (classes == std::ssize(config.labels())) return;
  config.set_labels({});
  config.set("num_labels", classes);
}

void StoredAdapter::attach(torch::nn::Module& model,
                           const std::vector<std::string>& factors) const {
  LoraOptions options = options_;
  const std::vector<std::string> parameters = model.named_parameters().keys();
  const auto is_absent = [&](const std::string& module) {
    return std::ranges::none_of(parameters,
                                [&](const std::string& path) { return lies_in(path, module); });
  };
  std::erase_if(options.modules_to_save, is_absent);
  std::set<std::string> adapted;
  for (const std::string& name : factors) {
    const std::string path = name.substr(0, name.rfind(".lora_"));
    if (is_absent(path)) refuse_base(std::format("it adapts {}, which this model lacks", path));
    adapted.insert(path);
  }
  // The tensors say which layers have factors. The stored names stay only if they say the same:
  // they may be a pattern, match nothing, or match a layer of another head.
  const std::vector<std::string> paths(adapted.begin(), adapted.end());
  std::erase_if(options.target_modules, [&](const std::string& name) {
    return std::ranges::none_of(paths,
                                [&](const std::string& path) { return is_named(path, name); });
  });
  const auto agrees = [&](const std::string& module) {
    return lies_in_any(module + '.', options.modules_to_save) ||
           is_named_by_any(module, options.target_modules) == is_named_by_any(module, paths);
  };
  if (!std::ranges::all_of(model.named_modules("", /*include_self=*/false).keys(), agrees))
    options.target_modules = paths;
  add_lora(model, options);
}

void StoredAdapter::require_its_base(const torch::nn::Module& model, const Config& config) const {
  const Config stored = config.section(kBaseChecksumKey);
  for (const auto& [module, checksum] : base_checksums(model, family_of(config))) {
    if (stored.text(module, checksum) != checksum) refuse_base("it was trained on other weights");
  }
}

void StoredAdapter::refuse_base(std::string_view reason) const {
  fail("{} is an adapter for another base than {}: {}. Set base_model_name_or_path in its {}",
       name_, options_.base_model_name_or_path, reason, io::kAdapterConfig);
}

std::map<std::string, std::string> base_checksums(const torch::nn::Module& model,
                                                  const Family& family) {
  const auto parameters = model.named_parameters();
  std::map<std::string, std::string> checksums;
  for (const std::string& name : parameters.keys()) {
    if (!name.ends_with(".lora_A.weight")) continue;
    const at::Tensor weight = parameters[name.substr(0, name.rfind("lora_A")) + "weight"]
                                  .detach()
                                  .to(at::kCPU, at::kFloat)
                                  .contiguous();
    std::string& checksum = checksums[module_of(without_prefix(name, family.prefix))];
    const XXH64_hash_t so_far = XXH3_64bits(checksum.data(), checksum.size());
    checksum = std::format("{:016x}",
                           XXH3_64bits_withSeed(weight.const_data_ptr(), weight.nbytes(), so_far));
  }
  return checksums;
}

void write_adapter(const std::filesystem::path& folder, const LoraOptions& options,
                   const NamedTensors& tensors, const Family& family,
                   std::string_view class_suffix) {
  NamedTensors trained;
  for (const auto& [name, tensor] : tensors) {
    if (is_lora_factor(name) || lies_in_any(name, options.modules_to_save)) {
      trained[std::string(kPeftPrefix) + name] = tensor.to(at::kFloat);
    }
  }
  save_tensors(folder / io::kAdapterWeights, trained);
  const auto* task =
      std::ranges::find(kPeftTasks, class_suffix == family.encoder_suffix ? "Model" : class_suffix,
                        &PeftTask::class_suffix);
  const std::set<std::string> whole(options.modules_to_save.begin(), options.modules_to_save.end());
  io::write_json(folder / io::kAdapterConfig,
                 {{"peft_type", "LORA"},
                  {"task_type", task != kPeftTasks.end() ? json(task->type) : json()},
                  {"base_model_name_or_path", options.base_model_name_or_path},
                  {"revision", options.revision.empty() ? json() : json(options.revision)},
                  {"r", options.r},
                  {"lora_alpha", options.alpha},
                  {"lora_dropout", options.dropout},
                  {"target_modules", options.target_modules},
                  {"modules_to_save", whole.empty() ? json() : json(whole)},
                  {"bias", "none"},
                  {"inference_mode", true}});
}

}  // namespace mezzo
