#include <nlohmann/json.hpp>

#include "io/tokenizers/loading/standard_form.h"

namespace mezzo::tokenizers {
namespace {

using nlohmann::json;

constexpr std::string_view kUsualBpeSteps = R"([
  {"type": "ByteLevel", "use_regex": true},
  {"type": "BPE", "continuing_subword_prefix": "", "end_of_word_suffix": "",
   "byte_fallback": false, "ignore_merges": false}])";

json describe_roberta(const FormSources& sources, const Vocabulary& /*vocabulary*/,
                      const NumberedTokens& tokens) {
  const JsonDocument& config = sources.config;
  const bool prefix_space = config.flag("add_prefix_space", false);
  const json trim = {{"type", "ByteLevel"},
                     {"add_prefix_space", prefix_space},
                     {"trim_offsets", config.flag("trim_offsets", true)}};
  const json frame = describe_template("cls A sep", "cls A sep sep B sep", tokens, config);
  return {{"pre_tokenizer", {{"type", "ByteLevel"}, {"add_prefix_space", prefix_space}}},
          {"model", {{"type", "BPE"}}},
          {"post_processor", {{"type", "Sequence"}, {"processors", json::array({trim, frame})}}},
          {"decoder", {{"type", "ByteLevel"}}}};
}

}  // namespace

const StandardForm& roberta_form() {
  static const StandardForm form{kVocabJson, kUsualBpeSteps, fairseq_tokens(), nullptr,
                                 describe_roberta};
  return form;
}

}  // namespace mezzo::tokenizers
