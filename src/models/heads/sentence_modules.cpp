#include "models/heads/sentence_modules.h"

#include <format>
#include <string_view>

#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "io/files/file.h"
#include "io/files/json_file.h"

namespace mezzo {
namespace {

// Newer folders name the mode. Older ones have a flag for each, and concatenate those that are set.
std::string pooling_mode_of(const nlohmann::json& config) {
  constexpr std::string_view kFlag = "pooling_mode_";
  if (const auto mode = config.find("pooling_mode"); mode != config.end() && !mode->is_null()) {
    return mode->is_string() ? mode->get<std::string>() : mode->dump();
  }
  std::string modes;
  for (const auto& [key, value] : config.items()) {
    if (!key.starts_with(kFlag) || value != true) continue;
    modes += (modes.empty() ? "" : "+") + key.substr(kFlag.size());
  }
  if (modes == "cls_token") return "cls";
  return modes == "mean_tokens" || modes.empty() ? "mean" : modes;
}

}  // namespace

std::optional<SentenceModules> read_sentence_modules(const io::ModelSource& model) {
  const std::optional<std::filesystem::path> path = model.find("modules.json");
  if (!path) return std::nullopt;
  SentenceModules modules;
  for (const nlohmann::json& module : io::read_json(*path)) {
    const auto text = [&](const char* key) {
      if (!module.contains(key) || !module.at(key).is_string()) {
        fail(R"({}: each module must be an object with a "type" and a "path")", path->string());
      }
      return module.at(key).get<std::string>();
    };
    const std::string type = text("type");
    const std::string name = type.substr(type.rfind('.') + 1);
    if (name == "Pooling") {
      // A download that took only the top folder's files has none.
      const auto config = model.find(text("path") + "/config.json");
      if (config) modules.pooling = pooling_mode_of(io::read_json_object(*config));
    } else if (name == "Normalize") {
      modules.normalize = true;
    } else if (name != "Transformer") {
      modules.others.push_back(name);
    }
  }
  if (modules.pooling.empty()) return std::nullopt;
  return modules;
}

void write_sentence_modules(const std::filesystem::path& folder, const SentenceModules& modules,
                            int64_t width) {
  nlohmann::json list = nlohmann::json::array();
  const auto append = [&](std::string_view type, std::string_view path) {
    list.push_back({{"idx", list.size()},
                    {"name", std::to_string(list.size())},
                    {"path", path},
                    {"type", std::format("sentence_transformers.models.{}", type)}});
  };
  constexpr std::string_view kPoolingFolder = "1_Pooling";
  append("Transformer", "");
  append("Pooling", kPoolingFolder);
  if (modules.normalize) append("Normalize", "2_Normalize");

  io::create_folder(folder / kPoolingFolder);
  io::write_json(folder / kPoolingFolder / "config.json",
                 {{"word_embedding_dimension", width},
                  {"pooling_mode_cls_token", modules.pooling == "cls"},
                  {"pooling_mode_mean_tokens", modules.pooling == "mean"}});
  io::write_json(folder / "modules.json", list);
}

}  // namespace mezzo
