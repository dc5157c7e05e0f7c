#include "io/tokenizers/loading/tokenizer_class.h"

#include <algorithm>
#include <array>
#include <format>
#include <optional>

#include "base/fail.h"
#include "io/files/damage.h"
#include "io/tokenizers/loading/stages.h"
#include "mezzo/core/log.h"

namespace mezzo::tokenizers {
namespace {

using nlohmann::json;

// The name by which Transformers 4 and 5 both run tokenizer.json as it stands.
constexpr const char* kPlainClass = "PreTrainedTokenizerFast";

struct KnownClass {
  std::string_view name;
  std::string_view model_type;    // Whose default it is.
  const StandardForm& (*form)();  // Null for the plain class.
  TypeIds type_ids = TypeIds::withheld;
};

constexpr auto kClasses = std::to_array<KnownClass>({
    {"BertTokenizer", "bert", bert_form, TypeIds::given},
    {"MobileBertTokenizer", "mobilebert", bert_form, TypeIds::given},
    {"ElectraTokenizer", "electra", bert_form, TypeIds::given},
    {"DistilBertTokenizer", "distilbert", bert_form},
    {"FunnelTokenizer", "funnel", funnel_form, TypeIds::given_if_listed},
    {"MPNetTokenizer", "mpnet", mpnet_form},
    {"RobertaTokenizer", "roberta", roberta_form},
    {"T5Tokenizer", "t5", t5_form},
    {"T5Tokenizer", "mt5", t5_form},
    {"XLMRobertaTokenizer", "xlm-roberta", xlm_roberta_form},
    {"CamembertTokenizer", "camembert", camembert_form},
    {kPlainClass, "modernbert", nullptr},
});

const KnownClass* find_class(std::string_view name) {
  if (name == "TokenizersBackend") name = kPlainClass;
  const auto* known = std::ranges::find_if(kClasses, [&](const KnownClass& each) {
    return name == each.name || name == std::string(each.name) + "Fast";
  });
  return known == kClasses.end() ? nullptr : known;
}

bool lists_token(const JsonDocument& pipeline, const auto& is_sought) {
  return pipeline.read([&](const json& object) {
    return std::ranges::any_of(member(object, "added_tokens"), [&](const json& token) {
      return is_sought(token.at("content").get<std::string>());
    });
  });
}

// For a folder that names neither a class nor a model type. Empty for a pipeline of its own.
std::string guess_class(const TokenizerFiles& files, const JsonDocument& pipeline) {
  if (files.has(kTokenizerJson)) {
    const auto is_sentinel = [](const std::string& token) {
      return token.starts_with(kSentinelStart);
    };
    return lists_token(pipeline, is_sentinel) ? "T5Tokenizer" : "";
  }
  const auto* known = std::ranges::find_if(kClasses, [&](const KnownClass& each) {
    return each.form != nullptr && files.has(each.form().vocabulary_file);
  });
  return std::string((known == kClasses.end() ? kClasses.front() : *known).name);
}

// As AutoTokenizer looks for it. Empty if nothing says.
std::string name_class(const std::string& stated, const TokenizerFiles& files,
                       const JsonDocument& pipeline, const ModelHints& hints) {
  std::string name = stated.empty() ? hints.tokenizer_class : stated;
  // Transformers 4's other name for T5Tokenizer, which Transformers 5 does not know.
  if (name.starts_with("MT5Tokenizer")) name.erase(0, 1);
  const auto* usual = std::ranges::find(kClasses, hints.model_type, &KnownClass::model_type);
  if (usual != kClasses.end()) {
    // A model type that runs tokenizer.json as it stands does so whatever class is named.
    const KnownClass* named = find_class(name);
    const bool overruled = usual->form == nullptr && named != usual;
    return name.empty() || overruled ? std::string(usual->name) : name;
  }
  return name.empty() && hints.model_type.empty() ? guess_class(files, pipeline) : name;
}

bool is_like(const json& step, const json& type, const json& usual) {
  return usual["type"] == type && std::ranges::all_of(usual.items(), [&](const auto& setting) {
           const json& value = member(step, setting.key().c_str());
           return value.is_null() || value == setting.value();
         });
}

// The type of the first step that `form` would drop or change, to the harm of the model.
std::optional<json> find_own_step(const JsonDocument& pipeline, const StandardForm& form) {
  const json usual_steps = json::parse(form.usual_steps);
  const auto is_usual = [&](const json& step, const json& type) {
    return std::ranges::any_of(usual_steps,
                               [&](const json& usual) { return is_like(step, type, usual); });
  };
  return pipeline.read([&](const json& object) -> std::optional<json> {
    json model_type = model_type_of(object);
    if (!is_usual(object["model"], model_type)) return model_type;
    for (const Stage stage : {kNormalizer, kPreTokenizer}) {
      for (const json* step : steps_of(object, stage, pipeline.origin())) {
        if (!is_usual(*step, step->at("type"))) return step->at("type");
      }
    }
    return std::nullopt;
  });
}

// The plain class has no special tokens by default, so those with a usual name are given their
// role.
void switch_to_plain_class(TokenizerFiles& files, const JsonDocument& pipeline) {
  const json config = files.json_object(kTokenizerConfig);
  for (const StandardForm* form : {&roberta_form(), &funnel_form(), &bert_form()}) {
    for (const auto& usual : form->tokens) {
      const std::string role(usual.first);
      const std::string content(usual.second);
      const auto is_it = [&](const std::string& token) { return token == content; };
      if (!config.contains(role) && lists_token(pipeline, is_it)) files.set(role.c_str(), content);
    }
  }
  files.set("tokenizer_class", kPlainClass);
  files.set("auto_map", nullptr);
}

[[noreturn]] void refuse_without_pipeline(const TokenizerFiles& files, const std::string& name,
                                          bool stated, const ModelHints& hints) {
  const std::string subject =
      name.empty()
          ? std::format("the tokenizer of model type \"{}\"", io::printable(hints.model_type))
          : std::format("the tokenizer class \"{}\"", io::printable(name));
  fail("{}: {} is read only from a tokenizer.json, and there is none; save one with Transformers",
       files.origin(stated ? kTokenizerConfig : "config.json"), subject);
}

}  // namespace

TokenizerClass settle_class(TokenizerFiles& files, const JsonDocument& pipeline,
                            const ModelHints& hints) {
  const std::string stated =
      string_or_empty(files.json_object(kTokenizerConfig), "tokenizer_class");
  const std::string name = name_class(stated, files, pipeline, hints);
  const KnownClass* known = find_class(name);
  const StandardForm* form = known && known->form ? &known->form() : nullptr;
  const bool has_pipeline = files.has(kTokenizerJson);
  if (!form && !has_pipeline) refuse_without_pipeline(files, name, !stated.empty(), hints);

  const std::optional<json> own_step =
      form && has_pipeline ? find_own_step(pipeline, *form) : std::nullopt;
  if (known && !own_step) {
    if (name != stated) files.set("tokenizer_class", name);
    return {form, known->type_ids};
  }

  if (!name.empty()) {
    const std::string reason = own_step
                                   ? "would drop or change its " + io::printable(own_step->dump())
                                   : "may put other steps in its place";
    log(LogLevel::warning,
        std::format("{} is run as it stands, although Transformers' {} {}; a saved copy names {}, "
                    "so that the two agree",
                    pipeline.origin(), io::printable(name), reason, kPlainClass));
  }
  switch_to_plain_class(files, pipeline);
  const bool withheld = known != nullptr && known->type_ids == TypeIds::withheld;
  return {nullptr, withheld ? TypeIds::withheld : TypeIds::given_if_listed};
}

}  // namespace mezzo::tokenizers
