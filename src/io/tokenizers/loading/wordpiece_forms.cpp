#include <string>
#include <utility>

#include "io/tokenizers/loading/stages.h"
#include "io/tokenizers/loading/standard_form.h"
#include "mezzo/core/log.h"

namespace mezzo::tokenizers {
namespace {

using nlohmann::json;

constexpr std::string_view kUsualWordPieceSteps = R"([
  {"type": "BertNormalizer", "clean_text": true},
  {"type": "BertPreTokenizer"},
  {"type": "WordPiece", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100}])";

json describe_bert_normalizer(const json& settings, const char* lower_key,
                              const char* chinese_key) {
  const bool lowers = settings.value(lower_key, true);
  const json& strips = member(settings, "strip_accents");
  return {{"type", "BertNormalizer"},
          {"clean_text", true},
          {"handle_chinese_chars", settings.value(chinese_key, true)},
          {"strip_accents", strips.is_null() ? lowers : strips.get<bool>()},
          {"lowercase", lowers}};
}

json settle_bert_normalizer(const FormSources& sources, const Vocabulary& vocabulary) {
  json normalizer = sources.config.read([](const json& settings) {
    return describe_bert_normalizer(settings, "do_lower_case", "tokenize_chinese_chars");
  });
  const bool disagree = sources.pipeline.read([&](const json& object) {
    const auto steps = steps_of(object, kNormalizer, sources.pipeline.origin());
    return !steps.empty() && describe_bert_normalizer(*steps.front(), "lowercase",
                                                      "handle_chinese_chars") != normalizer;
  });
  const auto warn = [&](const char* problem) {
    log(LogLevel::warning, sources.config.origin() + problem);
  };
  if (disagree) {
    warn(
        " disagrees with tokenizer.json on case, accents or Chinese and, as in Transformers, wins");
  } else if (!sources.config.contains("do_lower_case") && vocabulary.find("A")) {
    warn(" does not set do_lower_case, so text is lowered, yet the vocabulary has capitals");
  }
  return normalizer;
}

json describe_wordpiece(const FormSources& sources, const Vocabulary& vocabulary,
                        const NumberedTokens& tokens, std::string_view single,
                        std::string_view pair) {
  json steps = json::parse(R"({
    "pre_tokenizer": {"type": "BertPreTokenizer"},
    "model": {"type": "WordPiece", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100},
    "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true}})");
  steps["normalizer"] = settle_bert_normalizer(sources, vocabulary);
  steps["model"]["unk_token"] = tokens.require("unk_token", sources.config).content;
  steps["post_processor"] = describe_template(single, pair, tokens, sources.config);
  return steps;
}

json describe_bert(const FormSources& sources, const Vocabulary& vocabulary,
                   const NumberedTokens& tokens) {
  return describe_wordpiece(sources, vocabulary, tokens, "cls A sep", "cls A sep B:1 sep:1");
}

json describe_funnel(const FormSources& sources, const Vocabulary& vocabulary,
                     const NumberedTokens& tokens) {
  sources.config.expect("/clean_text", true);
  sources.config.expect("/wordpieces_prefix", "##");
  return describe_wordpiece(sources, vocabulary, tokens, "cls:2 A sep", "cls:2 A sep B:1 sep:1");
}

json describe_mpnet(const FormSources& sources, const Vocabulary& vocabulary,
                    const NumberedTokens& tokens) {
  return describe_wordpiece(sources, vocabulary, tokens, "cls A sep", "cls A sep sep B:1 sep:1");
}

StandardForm wordpiece_form(DefaultTokens tokens, decltype(StandardForm::describe) describe,
                            decltype(StandardForm::arrange) arrange = nullptr) {
  return {kVocabTxt, kUsualWordPieceSteps, std::move(tokens), arrange, describe};
}

}  // namespace

const StandardForm& bert_form() {
  static const StandardForm form = wordpiece_form({{"unk_token", "[UNK]"},
                                                   {"sep_token", "[SEP]"},
                                                   {"pad_token", "[PAD]"},
                                                   {"cls_token", "[CLS]"},
                                                   {"mask_token", "[MASK]"}},
                                                  describe_bert);
  return form;
}

const StandardForm& funnel_form() {
  static const StandardForm form = wordpiece_form({{"bos_token", "<s>"},
                                                   {"eos_token", "</s>"},
                                                   {"unk_token", "<unk>"},
                                                   {"sep_token", "<sep>"},
                                                   {"pad_token", "<pad>"},
                                                   {"cls_token", "<cls>"},
                                                   {"mask_token", "<mask>"}},
                                                  describe_funnel);
  return form;
}

const StandardForm& mpnet_form() {
  static const StandardForm form =
      wordpiece_form(fairseq_tokens("[UNK]"), describe_mpnet,
                     [](const FormSources&, Vocabulary&, DeclaredTokens& declared) {
                       let_mask_take_space(declared);
                     });
  return form;
}

}  // namespace mezzo::tokenizers
