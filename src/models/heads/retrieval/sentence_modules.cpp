#include "models/heads/retrieval/sentence_modules.h"

#include <algorithm>
#include <array>
#include <format>
#include <string_view>

#include <nlohmann/json.hpp>

#include "base/describe.h"
#include "base/fail.h"
#include "io/files/file.h"
#include "io/files/first_release.h"
#include "io/files/json_file.h"
#include "io/limits.h"
#include "io/tokenizers/model_inputs.h"
#include "mezzo/core/modules.h"
#include "mezzo/io/tensor_file.h"
#include "mezzo/models/encoder.h"
#include "models/common/sequences.h"
#include "models/loading/config_json.h"
#include "models/loading/stored_model.h"

namespace mezzo {
namespace {

using nlohmann::json;

constexpr std::string_view kModulesFile = "modules.json";
constexpr std::string_view kEncoderSettingsFile = "sentence_bert_config.json";
constexpr std::string_view kModelSettingsFile = "config_sentence_transformers.json";
constexpr std::string_view kTanh = "torch.nn.modules.activation.Tanh";
constexpr std::string_view kIdentity = "torch.nn.modules.linear.Identity";

// Early releases named that file after the encoder. These are read, in this order, in its stead.
constexpr std::array kOlderEncoderFiles{
    "sentence_roberta_config.json",     "sentence_distilbert_config.json",
    "sentence_camembert_config.json",   "sentence_albert_config.json",
    "sentence_xlm-roberta_config.json", "sentence_xlnet_config.json"};

// The names that a passage's prompt goes by, in the order of preference.
constexpr std::array kPassagePrompts{"document", "passage", "corpus"};

struct ListedModule {
  std::string type;
  std::string path;

  // The classes have moved between the packages of sentence-transformers.
  bool is(std::string_view name) const {
    return type.starts_with("sentence_transformers.") && type.ends_with(std::format(".{}", name));
  }
};

std::vector<ListedModule> list_modules(const io::ModelSource& source) {
  const auto path = source.find(kModulesFile);
  if (!path) return {};
  std::vector<ListedModule> modules;
  for (const json& module : io::read_json(*path)) {
    const auto text = [&](const char* key) {
      if (!module.contains(key) || !module.at(key).is_string()) {
        fail(R"({}: each module must be an object with a "type" and a "path")", path->string());
      }
      return module.at(key).get<std::string>();
    };
    modules.push_back({text("type"), text("path")});
  }
  return modules;
}

Config read_if_present(const io::ModelSource& source, std::string_view name) {
  const auto path = source.find(name);
  return path ? Config::read(*path) : Config("{}", std::string(name));
}

// The module must work on the pooled vector.
void require_sentence_input(const Config& config) {
  config.choice("module_input_name", {"sentence_embedding"});
  config.choice("module_output_name", {"sentence_embedding"});
}

// Newer folders name the modes. Older ones have a flag for each. Several are concatenated.
Pooling read_pooling_mode(const Config& config) {
  const std::string advice = message(
      "Mezzo pools by cls alone or by mean alone. For other embeddings than the model's, pass "
      "@pooling=cls or @pooling=mean");
  if (const json modes = value_in(config, "pooling_mode"); !modes.is_null()) {
    const json& mode = modes.is_array() && modes.size() == 1 ? modes[0] : modes;
    if (mode != "cls" && mode != "mean") config.reject("pooling_mode", advice);
    return mode == "cls" ? Pooling::cls : Pooling::mean;
  }
  for (const char* mode :
       {"max_tokens", "mean_sqrt_len_tokens", "weightedmean_tokens", "lasttoken"}) {
    const std::string key = std::format("pooling_mode_{}", mode);
    if (config.flag(key, false)) config.reject(key, advice);
  }
  if (!config.flag("pooling_mode_cls_token", false)) return Pooling::mean;
  if (config.flag("pooling_mode_mean_tokens", false)) {
    config.reject("pooling_mode_cls_token", advice);
  }
  return Pooling::cls;
}

void read_pooling(const io::ModelSource& source, const std::string& folder,
                  const RetrieverOptions& options, SentenceModel& model) {
  const auto path = source.find(folder + "/config.json");
  if (!path && options.pooling) return;
  if (!path) {
    fail(
        "{} lacks {}/config.json, which says how it pools. Copy the model again with its folders, "
        "or pass @pooling=cls or @pooling=mean",
        source.name(), folder);
  }
  const Config config = Config::read(*path);
  if (!options.pooling) model.pooling = read_pooling_mode(config);
  model.include_prompt = config.flag("include_prompt", true);
}

DenseModule read_dense(const io::ModelSource& source, const std::string& folder) {
  const Config config = Config::read(source.require(folder + "/config.json"));
  config.require_off({"use_residual"});
  require_sentence_input(config);
  const Uninitialized weights_follow;
  DenseModule dense{
      Linear(torch::nn::LinearOptions(config.size("in_features", 1), config.size("out_features", 1))
                 .bias(config.flag("bias", true))),
      config.choice("activation_function", {kTanh, kIdentity}) == kTanh};

  const bool is_older =
      !source.find(folder + "/model.safetensors") && source.find(folder + "/pytorch_model.bin");
  const io::WeightFiles weights(source,
                                folder + (is_older ? "/pytorch_model.bin" : "/model.safetensors"));
  const auto parameters = dense.linear->named_parameters();
  for (const auto& parameter : parameters) {
    const std::string name = "linear." + parameter.key();
    const auto stored = weights.tensors().find(name);
    if (stored == weights.tensors().end() || parameter->sizes() != stored->second.shape) {
      fail("{} has no tensor {} of shape {}, which its config.json calls for",
           weights.path().string(), name, describe(parameter->sizes()));
    }
    parameter->set_data(read_weight(weights, name));
  }
  if (weights.tensors().size() > parameters.size()) {
    fail("{} holds tensors that its config.json does not call for", weights.path().string());
  }
  return dense;
}

void read_modules(const io::ModelSource& source, const std::vector<ListedModule>& modules,
                  const RetrieverOptions& options, SentenceModel& model) {
  for (size_t i = 0; i < modules.size(); ++i) {
    const ListedModule& module = modules[i];
    if (i == 0 && module.is("Transformer") && module.path.empty()) continue;
    if (i == 1 && module.is("Pooling")) {
      read_pooling(source, module.path, options, model);
    } else if (i > 1 && module.is("Dense") && !model.normalize) {
      model.dense.push_back(read_dense(source, module.path));
    } else if (i > 1 && module.is("Normalize")) {
      require_sentence_input(read_if_present(source, module.path + "/config.json"));
      model.normalize = true;
    } else {
      fail(
          "{}: module {} is {} in \"{}\", but Mezzo has only a Transformer in the top folder, then "
          "Pooling, Dense and Normalize, in that order",
          source.require(kModulesFile).string(), i, module.type, module.path);
    }
  }
}

std::optional<int64_t> tokenizer_max_length(const io::ModelSource& source) {
  const auto path = source.find("tokenizer_config.json");
  if (!path) return std::nullopt;
  return tokenizers::read_model_max_length(io::read_json_object(*path), path->string());
}

Config read_encoder_file(const io::ModelSource& source) {
  if (const auto path = source.find(kEncoderSettingsFile)) return Config::read(*path);
  for (const char* name : kOlderEncoderFiles) {
    if (const auto path = source.find(name)) {
      return Config::read(*path);
    }
  }
  return {"{}", std::string(kEncoderSettingsFile)};
}

void read_encoder_settings(const io::ModelSource& source, RetrievalSetOptions& texts) {
  const Config config = read_encoder_file(source);
  config.require_others_off({"max_seq_length", "query_length", "document_length", "do_lower_case",
                             "transformer_task", "module_output_name", "modality_config",
                             "unpad_inputs"});
  config.choice("transformer_task", {"feature-extraction"});
  config.choice("module_output_name", {"token_embeddings"});
  const json last_states =
      json::parse(R"({"text": {"method": "forward", "method_output_name": "last_hidden_state"}})");
  if (value_in(config, "modality_config") != last_states) config.require_off({"modality_config"});

  const int64_t length = config.size(
      "max_seq_length", tokenizer_max_length(source).value_or(Encoder::kUnlimitedLength));
  texts.query_max_len = config.size("query_length", length);
  texts.passage_max_len = config.size("document_length", length);
  texts.do_lower_case = config.flag("do_lower_case", false);
}

void read_prompts(const Config& config, SentenceModel& model) {
  const json prompts = value_in(config, "prompts");
  for (const auto& [name, prompt] : prompts.items()) {
    if (!prompts.is_object() || !(prompt.is_string() || prompt.is_null())) {
      config.reject("prompts", "it must map names to texts");
    }
    model.prompts[name] = prompt.is_null() ? "" : prompt.get<std::string>();
  }
  model.default_prompt_name = config.text("default_prompt_name", "");
  const auto has = [&](const std::string& name) { return model.prompts.contains(name); };
  const auto named = [&](const std::string& name) { return has(name) ? model.prompts[name] : ""; };
  if (!model.default_prompt_name.empty() && !has(model.default_prompt_name)) {
    config.reject("default_prompt_name", "prompts has none of that name");
  }

  RetrievalSetOptions& texts = model.texts;
  texts.query_prefix = named("query");
  for (const char* name : kPassagePrompts) {
    if (texts.passage_prefix.empty()) texts.passage_prefix = named(name);
  }
  if (!has("query") && std::ranges::none_of(kPassagePrompts, has)) {
    texts.query_prefix = texts.passage_prefix = named(model.default_prompt_name);
  }
}

void read_model_settings(const io::ModelSource& source, const RetrieverOptions& options,
                         SentenceModel& model) {
  const Config config = read_if_present(source, kModelSettingsFile);
  config.choice("model_type", {"SentenceTransformer"});
  read_prompts(config, model);
  if (!value_in(config, "truncate_dim").is_null())
    model.truncate_dim = config.size("truncate_dim", 0);
  const std::string similarity = config.text("similarity_fn_name", "cosine");
  if (!options.similarity && similarity != "cosine" && similarity != "dot") {
    config.reject("similarity_fn_name",
                  message("Mezzo has only cosine and dot. To score by one of those, pass "
                          "@similarity_fn_name=cosine or @similarity_fn_name=dot"));
  }
  model.similarity = similarity == "dot" ? Similarity::dot : Similarity::cosine;
}

std::optional<SentenceModel> read_first_release(const io::ModelSource& source) {
  if (!io::is_from_first_release(source)) return std::nullopt;
  const Config config = Config::read(source.require("mezzo.json"));
  if (value_in(config, "task") != "retrieval") return std::nullopt;
  SentenceModel model;
  if (config.choice("pooling", {"cls", "mean"}) == "mean") model.pooling = Pooling::mean;
  model.normalize = config.flag("normalize", false);
  model.texts.query_max_len = config.size("query_max_len", model.texts.query_max_len);
  model.texts.passage_max_len = config.size("passage_max_len", model.texts.passage_max_len);
  return model;
}

void write_dense(const std::filesystem::path& folder, const DenseModule& dense) {
  const torch::nn::LinearOptions& shape = dense.linear->options;
  io::create_folder(folder);
  io::write_json(folder / "config.json",
                 {{"in_features", shape.in_features()},
                  {"out_features", shape.out_features()},
                  {"bias", shape.bias()},
                  {"activation_function", dense.has_tanh ? kTanh : kIdentity}});
  NamedTensors weights;
  for (const auto& parameter : dense.linear->named_parameters()) {
    weights["linear." + parameter.key()] = parameter->detach().to(at::kCPU, at::kFloat);
  }
  save_tensors(folder / "model.safetensors", weights);
}

// In the forms that the most versions of sentence-transformers read.
void write_modules(const std::filesystem::path& folder, const SentenceModel& model, int64_t width) {
  json list = json::array();
  const auto append = [&](std::string_view type) {
    const std::string path = list.empty() ? "" : std::format("{}_{}", list.size(), type);
    list.push_back({{"idx", list.size()},
                    {"name", std::to_string(list.size())},
                    {"path", path},
                    {"type", std::format("sentence_transformers.models.{}", type)}});
    return folder / path;
  };
  append("Transformer");

  json pooling{{"word_embedding_dimension", width},
               {"pooling_mode_cls_token", model.pooling == Pooling::cls},
               {"pooling_mode_mean_tokens", model.pooling == Pooling::mean}};
  if (!model.include_prompt) pooling["include_prompt"] = false;
  const std::filesystem::path pooling_folder = append("Pooling");
  io::create_folder(pooling_folder);
  io::write_json(pooling_folder / "config.json", pooling);

  for (const DenseModule& dense : model.dense) write_dense(append("Dense"), dense);
  if (model.normalize) append("Normalize");
  io::write_json(folder / kModulesFile, list);
}

}  // namespace

bool is_sentence_model(const io::ModelSource& source) {
  return std::ranges::any_of(list_modules(source),
                             [](const ListedModule& module) { return module.is("Pooling"); });
}

SentenceModel read_sentence_model(const io::ModelSource& source, const RetrieverOptions& options) {
  if (std::optional<SentenceModel> trained = read_first_release(source)) return *std::move(trained);
  SentenceModel model;
  const std::vector<ListedModule> modules = list_modules(source);
  read_modules(source, modules, options, model);
  if (modules.size() > 1) {
    read_encoder_settings(source, model.texts);
    read_model_settings(source, options, model);
  } else if (const std::optional<int64_t> limit = tokenizer_max_length(source)) {
    model.texts.query_max_len = std::min(model.texts.query_max_len, *limit);
    model.texts.passage_max_len = std::min(model.texts.passage_max_len, *limit);
  }
  return model;
}

void apply_options(const RetrieverOptions& options, SentenceModel& model) {
  model.pooling = options.pooling.value_or(model.pooling);
  model.normalize = options.normalize.value_or(model.normalize);
  if (options.normalize == false) model.similarity = Similarity::dot;
  model.similarity = options.similarity.value_or(model.similarity);

  RetrievalSetOptions& texts = model.texts;
  texts.query_max_len = options.query_max_len.value_or(texts.query_max_len);
  texts.passage_max_len = options.passage_max_len.value_or(texts.passage_max_len);
  texts.query_prefix = options.query_prefix.value_or(texts.query_prefix);
  texts.passage_prefix = options.passage_prefix.value_or(texts.passage_prefix);
  model.prompts["query"] = texts.query_prefix;
  model.prompts["document"] = texts.passage_prefix;
  for (const char* name : kPassagePrompts) {
    if (options.passage_prefix && model.prompts.contains(name)) {
      model.prompts[name] = texts.passage_prefix;
    }
  }
  model.plain_prefix = model.default_prompt_name.empty() || options.passage_prefix
                           ? texts.passage_prefix
                           : model.prompts[model.default_prompt_name];
}

void write_sentence_model(const std::filesystem::path& folder, const SentenceModel& model,
                          int64_t width) {
  write_modules(folder, model, width);

  const RetrievalSetOptions& texts = model.texts;
  json encoder{{"max_seq_length", texts.passage_max_len}, {"do_lower_case", texts.do_lower_case}};
  // Only where it is needed, since sentence-transformers refuses this key before version 6.
  if (texts.query_max_len != texts.passage_max_len) encoder["query_length"] = texts.query_max_len;
  io::write_json(folder / kEncoderSettingsFile, encoder);

  json settings{{"model_type", "SentenceTransformer"},
                {"prompts", model.prompts},
                {"similarity_fn_name", model.similarity == Similarity::dot ? "dot" : "cosine"}};
  if (!model.default_prompt_name.empty())
    settings["default_prompt_name"] = model.default_prompt_name;
  if (model.truncate_dim) settings["truncate_dim"] = *model.truncate_dim;
  io::write_json(folder / kModelSettingsFile, settings);
}

}  // namespace mezzo
