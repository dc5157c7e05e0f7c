#include "io/text/tokenizer_files.h"

#include <array>
#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "io/files/file.h"
#include "io/files/json_file.h"
#include "io/files/model_source.h"

namespace mezzo {
namespace {

using nlohmann::json;

constexpr std::array kFileNames = {kTokenizerJson, kVocabTxt, kTokenizerConfig, kSpecialTokensMap,
                                   kAddedTokensJson};

std::string string_or_empty(const json& object, const char* key) {
  const auto value = object.find(key);
  return value != object.end() && value->is_string() ? value->get<std::string>() : "";
}

// As AutoTokenizer looks for it when tokenizer_config.json does not say.
std::string class_from_model_config(const io::ModelSource& source) {
  const auto path = source.find("config.json");
  const json config = path ? io::read_json_object(*path) : json::object();
  if (std::string name = string_or_empty(config, "tokenizer_class"); !name.empty()) return name;
  const std::string type = string_or_empty(config, "model_type");
  if (!type.empty() && type != "bert" && type != "mobilebert") {
    fail("{}: the tokenizer of model type \"{}\" is not implemented; Mezzo has BERT's WordPiece",
         source.name(), type);
  }
  return "BertTokenizer";
}

}  // namespace

TokenizerFiles::TokenizerFiles(const std::string& name_or_path) : source_(name_or_path) {
  const io::ModelSource source(name_or_path);
  for (const std::string_view name : kFileNames) {
    if (const auto path = source.find(name)) contents_[name] = io::read_file(*path);
  }
  json config = json_object(kTokenizerConfig);
  class_ = string_or_empty(config, "tokenizer_class");
  if (class_.empty()) {
    class_ = class_from_model_config(source);
    config["tokenizer_class"] = class_;  // So that a saved copy loads without config.json.
    contents_[kTokenizerConfig] = config.dump(2) + '\n';
  }
  constexpr std::string_view kFast = "Fast";
  if (class_.ends_with(kFast)) class_.resize(class_.size() - kFast.size());
}

json TokenizerFiles::json_object(std::string_view name) const {
  if (!has(name)) return json::object();
  json value = io::parse_json(content(name), origin(name));
  if (!value.is_object()) fail("{} must hold a JSON object", origin(name));
  return value;
}

std::string TokenizerFiles::origin(std::string_view name) const {
  return (std::filesystem::path(source_) / name).string();
}

void TokenizerFiles::save(const std::filesystem::path& folder) const {
  io::create_folder(folder);
  for (const auto& [name, bytes] : contents_) io::write_file(folder / name, bytes);
  for (const std::string_view name : kFileNames) {
    if (!has(name)) std::filesystem::remove(folder / name);
  }
}

}  // namespace mezzo
