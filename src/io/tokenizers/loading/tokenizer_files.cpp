#include "io/tokenizers/loading/tokenizer_files.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "io/files/damage.h"
#include "io/files/file.h"
#include "io/files/first_release.h"
#include "io/files/json_file.h"
#include "io/files/model_folder.h"
#include "io/files/model_source.h"
#include "io/limits.h"
#include "io/tokenizers/model_inputs.h"

namespace mezzo::tokenizers {
namespace {

using nlohmann::json;

constexpr std::array kFileNames = {kTokenizerJson,   kVocabTxt,         kSpieceModel,
                                   kTokenizerConfig, kSpecialTokensMap, kAddedTokensJson};

struct KnownClass {
  std::string_view name;
  std::string_view model_type;  // Whose default it is.
  TokenizerKind kind;
};

constexpr auto kClasses = std::to_array<KnownClass>({
    {"BertTokenizer", "bert", TokenizerKind::bert},
    {"MobileBertTokenizer", "mobilebert", TokenizerKind::bert},
    {"DistilBertTokenizer", "distilbert", TokenizerKind::bert},
    {"ElectraTokenizer", "electra", TokenizerKind::bert},
    {"FunnelTokenizer", "funnel", TokenizerKind::funnel},
    {"T5Tokenizer", "t5", TokenizerKind::t5},
    {"T5Tokenizer", "mt5", TokenizerKind::t5},
});
constexpr std::string_view kImplemented = "Mezzo has those of BERT, MobileBERT, Funnel and T5";

std::string string_or_empty(const json& object, const char* key) {
  const auto value = object.find(key);
  return value != object.end() && value->is_string() ? value->get<std::string>() : "";
}

// As AutoTokenizer looks for it when tokenizer_config.json does not say. Empty if nothing does.
std::string class_from_model_config(const io::ModelSource& source) {
  const auto path = source.find("config.json");
  const json config = path ? io::read_json_object(*path) : json::object();
  if (std::string name = string_or_empty(config, "tokenizer_class"); !name.empty()) return name;
  const std::string type = string_or_empty(config, "model_type");
  if (type.empty()) return "";
  const auto* known = std::ranges::find(kClasses, type, &KnownClass::model_type);
  if (known == kClasses.end()) {
    fail("{}: the tokenizer of model type \"{}\" is not implemented; {}", source.name(),
         io::printable(type), kImplemented);
  }
  return std::string(known->name);
}

}  // namespace

TokenizerFiles::TokenizerFiles(const std::string& name_or_path) : source_(name_or_path) {
  const io::ModelSource source(name_or_path);
  for (const std::string_view name : kFileNames) {
    const auto& limit = name == kSpieceModel ? limits::kSpieceModelBytes : limits::kModelFileBytes;
    if (const auto path = source.find(name)) contents_[name] = io::read_file(*path, limit);
  }
  const json config = json_object(kTokenizerConfig);
  const std::string stated = string_or_empty(config, "tokenizer_class");
  class_ = stated.empty() ? class_from_model_config(source) : stated;
  if (class_.empty()) class_ = class_from_vocabulary();
  // Transformers 4's other name for T5Tokenizer, which Transformers 5 does not know.
  if (class_.starts_with("MT5Tokenizer")) class_.erase(0, 1);
  if (class_ != stated) set("tokenizer_class", class_);  // A copy then loads without config.json.

  constexpr std::string_view kFast = "Fast";
  if (class_.ends_with(kFast)) class_.resize(class_.size() - kFast.size());
  const auto* known = std::ranges::find(kClasses, class_, &KnownClass::name);
  if (known == kClasses.end()) {
    fail("{}: the tokenizer class \"{}\" is not implemented; {}",
         origin(stated.empty() ? "config.json" : kTokenizerConfig), io::printable(class_),
         kImplemented);
  }
  kind_ = known->kind;

  // Transformers 5 gives Funnel its type ids only if they are listed. The first release trained
  // with them whatever the list said.
  const std::optional<bool> listed = takes_type_ids(config, origin(kTokenizerConfig));
  has_type_ids_ = listed.value_or(class_ != "DistilBertTokenizer");
  if ((kind_ == TokenizerKind::funnel && !listed) ||
      (kind_ != TokenizerKind::t5 && !has_type_ids_ && io::is_from_first_release(source))) {
    has_type_ids_ = true;
    set("model_input_names", json::array({"input_ids", "token_type_ids", "attention_mask"}));
  }
}

// Only Unigram's tokenizer.json has a list of pieces, rather than a map.
std::string TokenizerFiles::class_from_vocabulary() const {
  const json pipeline = json_object(kTokenizerJson);
  const json::json_pointer vocab("/model/vocab");
  const bool unigram = has(kTokenizerJson) ? pipeline.contains(vocab) && pipeline[vocab].is_array()
                                           : has(kSpieceModel) && !has(kVocabTxt);
  return unigram ? "T5Tokenizer" : "BertTokenizer";
}

std::string_view TokenizerFiles::vocabulary_file(std::string_view fallback) const {
  if (has(kTokenizerJson)) return kTokenizerJson;
  if (has(fallback)) return fallback;
  fail("neither {} nor {} exists; copy the tokenizer's files from the model this one came from",
       origin(kTokenizerJson), origin(fallback));
}

json TokenizerFiles::json_object(std::string_view name) const {
  return has(name) ? io::parse_json_object(content(name), origin(name)) : json::object();
}

std::string TokenizerFiles::origin(std::string_view name) const {
  return (std::filesystem::path(source_) / name).string();
}

void TokenizerFiles::set(const char* key, const json& value) {
  json config = json_object(kTokenizerConfig);
  config[key] = value;
  contents_[kTokenizerConfig] = config.dump(2) + '\n';
}

void TokenizerFiles::save(const std::filesystem::path& folder) const {
  io::save_files(folder, io::Part::tokenizer, [&](const std::filesystem::path& staging) {
    for (const auto& [name, bytes] : contents_) io::write_file(staging / name, bytes);
  });
}

}  // namespace mezzo::tokenizers
