#include "io/tokenizers/loading/standard_form.h"

#include <nlohmann/json.hpp>
#include <string>

#include "io/strings/string_utils.h"

namespace mezzo::tokenizers {

nlohmann::json describe_template(std::string_view single, std::string_view pair,
                                 const NumberedTokens& tokens, const JsonDocument& config) {
  nlohmann::json step = {{"type", "TemplateProcessing"}};
  for (const auto& [key, words] : {std::pair("single", single), std::pair("pair", pair)}) {
    for (std::string_view word : split(words, " ")) {
      const std::string name(pop_piece(word, ":"));
      const unsigned type = word.empty() ? 0 : word.front() - '0';
      const bool is_text = name == "A" || name == "B";
      nlohmann::json item;
      item[is_text ? "Sequence" : "SpecialToken"] = {{"id", name}, {"type_id", type}};
      step[key].push_back(item);
      if (is_text) continue;
      const auto id = static_cast<unsigned>(tokens.require(name + "_token", config).id);
      step["special_tokens"][name]["ids"] = nlohmann::json::array({id});
    }
  }
  return step;
}

void let_mask_take_space(DeclaredTokens& declared) {
  for (auto& [role, token] : declared.named) {
    if (role == "mask_token" && !declared.described.contains(role)) token.lstrip = true;
  }
}

DefaultTokens fairseq_tokens(std::string_view unknown) {
  return {{"bos_token", "<s>"},    {"eos_token", "</s>"},  {"unk_token", unknown},
          {"sep_token", "</s>"},   {"pad_token", "<pad>"}, {"cls_token", "<s>"},
          {"mask_token", "<mask>"}};
}

}  // namespace mezzo::tokenizers
