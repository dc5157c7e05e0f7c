#include <algorithm>
#include <format>
#include <utility>

#include "base/fail.h"
#include "io/limits.h"
#include "io/tokenizers/loading/stages.h"
#include "io/tokenizers/loading/standard_form.h"
#include "mezzo/core/log.h"

namespace mezzo::tokenizers {
namespace {

using nlohmann::json;

// Those that only tidy white space are among them, since white space gives no ids anyway.
constexpr std::string_view kUsualUnigramSteps = R"([
  {"type": "Precompiled"},
  {"type": "Strip"},
  {"type": "Replace", "pattern": {"Regex": " {2,}"}},
  {"type": "WhitespaceSplit"},
  {"type": "Metaspace", "replacement": "▁"},
  {"type": "Unigram"}])";

// Transformers 5 drops CamemBERT's character map, so a file that has one is run as it stands.
constexpr std::string_view kUsualCamembertSteps = R"([
  {"type": "Strip"},
  {"type": "Replace", "pattern": {"Regex": "\\s{2,}|[\\n\\r\\t]"}},
  {"type": "Metaspace", "replacement": "▁"},
  {"type": "Unigram"}])";

int32_t read_sentinel_count(const JsonDocument& config) {
  constexpr int32_t kDefault = 100;
  return config.read([&](const json& settings) {
    const json count = settings.value("extra_ids", json(kDefault));
    if (!count.is_number_integer() || count < 0) config.refuse("extra_ids", count);
    limits::kSentinels.check(count.get<uint64_t>(), config.origin());
    return count.get<int32_t>();
  });
}

std::string sentinel(int32_t number) {
  return std::format("{}{}>", kSentinelStart, number);
}

// Adds the sentinels to `tokens`, unless it has its own.
void add_sentinels(int32_t count, const JsonDocument& config, std::vector<AddedToken>& tokens) {
  const auto own = std::ranges::count_if(tokens, [](const AddedToken& token) {
    return token.content.find(kSentinelStart) != std::string::npos;
  });
  if (own > 0 && count > 0 && own != count) {
    fail("{}: extra_ids is {}, but the tokenizer has {} sentinels of its own; set it to 0",
         config.origin(), count, own);
  }
  for (int32_t number = 0; own == 0 && number < count; ++number) {
    tokens.push_back({.content = sentinel(number), .special = true});
  }
}

void arrange_t5(const FormSources& sources, Vocabulary& vocabulary, DeclaredTokens& declared) {
  const int32_t count = read_sentinel_count(sources.config);
  if (!sources.has_pipeline()) {  // tokenizer.json has been through this already.
    for (int32_t number = count - 1; number >= 0; --number) {
      vocabulary.pieces.push_back(
          {sentinel(number), static_cast<int32_t>(vocabulary.pieces.size())});
    }
    declared.extra_by_default = std::move(vocabulary.symbols);
  }
  add_sentinels(count, sources.config, declared.extra_by_default);
}

// Fairseq puts tokens of its own in place of SentencePiece's first pieces, and the mask last.
void number_as_fairseq(std::vector<Piece> pieces, size_t replaced, const JsonDocument& config,
                       Vocabulary& vocabulary, DeclaredTokens& declared) {
  for (size_t i = replaced; i < vocabulary.pieces.size(); ++i) {
    pieces.push_back(std::move(vocabulary.pieces[i]));
  }
  pieces.push_back({declared.require("mask_token", config)});
  for (size_t id = 0; id < pieces.size(); ++id) pieces[id].id = static_cast<int32_t>(id);
  vocabulary.pieces = std::move(pieces);
  vocabulary.unknown_id = 3;
  declared.extra_by_default = std::move(vocabulary.symbols);
}

void arrange_xlm_roberta(const FormSources& sources, Vocabulary& vocabulary,
                         DeclaredTokens& declared) {
  if (sources.has_pipeline()) return;
  std::vector<Piece> first;
  for (const char* role : {"bos_token", "pad_token", "eos_token", "unk_token"}) {
    first.push_back({declared.require(role, sources.config)});
  }
  number_as_fairseq(std::move(first), 3, sources.config, vocabulary, declared);
}

void arrange_camembert(const FormSources& sources, Vocabulary& vocabulary,
                       DeclaredTokens& declared) {
  let_mask_take_space(declared);
  if (!sources.has_pipeline()) {
    number_as_fairseq({{"<s>NOTUSED"},
                       {declared.require("pad_token", sources.config)},
                       {"</s>NOTUSED"},
                       {declared.require("unk_token", sources.config)},
                       {.text = "<unk>NOTUSED", .score = -100}},
                      1, sources.config, vocabulary, declared);
  } else if (declared.extra_by_default.empty()) {
    for (const char* unused : {"<s>NOTUSED", "</s>NOTUSED", "<unk>NOTUSED"}) {
      declared.extra_by_default.push_back({.content = unused, .special = true});
    }
  }
}

json find_character_map(const FormSources& sources, const Vocabulary& vocabulary) {
  if (!sources.has_pipeline()) {
    const std::string& map = vocabulary.character_map;
    return {{"type", "Precompiled"},
            {"precompiled_charsmap", json::binary({map.begin(), map.end()})}};
  }
  return sources.pipeline.read([&](const json& object) {
    for (const json* step : steps_of(object, kNormalizer, sources.pipeline.origin())) {
      if (step->at("type") == "Precompiled") return *step;
    }
    return json();
  });
}

// It heeds no `byte_fallback`, and `unknown_id` whatever the files say.
json describe_unigram(const FormSources& sources, const Vocabulary& vocabulary, int32_t unknown_id,
                      bool prefix_space) {
  if (const int32_t stated = vocabulary.unknown_id.value_or(unknown_id); stated != unknown_id) {
    log(LogLevel::warning,
        std::format("{} has its unknown piece at id {}, but as in Transformers unknown characters "
                    "get id {}",
                    vocabulary.origin, stated, unknown_id));
  }
  const json metaspace = {
      {"type", "Metaspace"}, {"replacement", "▁"}, {"add_prefix_space", prefix_space}};
  const json spaces = {{"type", "WhitespaceSplit"}};
  return {{"normalizer", find_character_map(sources, vocabulary)},
          {"pre_tokenizer",
           {{"type", "Sequence"}, {"pretokenizers", json::array({spaces, metaspace})}}},
          {"model", {{"type", "Unigram"}, {"unk_id", static_cast<unsigned>(unknown_id)}}},
          {"decoder", metaspace}};
}

json describe_t5(const FormSources& sources, const Vocabulary& vocabulary,
                 const NumberedTokens& tokens) {
  json steps = describe_unigram(sources, vocabulary, /*unknown_id=*/2, /*prefix_space=*/true);
  steps["post_processor"] = describe_template("A eos", "A eos B eos", tokens, sources.config);
  return steps;
}

json describe_fairseq(const FormSources& sources, const Vocabulary& vocabulary,
                      const NumberedTokens& tokens, int32_t unknown_id) {
  const JsonDocument& config = sources.config;
  json steps =
      describe_unigram(sources, vocabulary, unknown_id, config.flag("add_prefix_space", true));
  steps["post_processor"] = describe_template("bos A eos", "bos A eos eos B eos", tokens, config);
  return steps;
}

json describe_xlm_roberta(const FormSources& sources, const Vocabulary& vocabulary,
                          const NumberedTokens& tokens) {
  return describe_fairseq(sources, vocabulary, tokens, /*unknown_id=*/3);
}

json describe_camembert(const FormSources& sources, const Vocabulary& vocabulary,
                        const NumberedTokens& tokens) {
  const std::string& unknown = tokens.require("unk_token", sources.config).content;
  json steps = describe_fairseq(sources, vocabulary, tokens, vocabulary.find(unknown).value_or(0));
  steps["normalizer"] = json::parse(R"({"type": "Sequence", "normalizers": [
    {"type": "Replace", "pattern": {"Regex": "\\s{2,}|[\\n\\r\\t]"}, "content": " "},
    {"type": "Strip", "strip_left": false, "strip_right": true}]})");
  steps["pre_tokenizer"] = steps["decoder"];  // Metaspace alone.
  return steps;
}

}  // namespace

const StandardForm& t5_form() {
  static const StandardForm form{
      kSpieceModel,
      kUsualUnigramSteps,
      {{"eos_token", "</s>"}, {"unk_token", "<unk>"}, {"pad_token", "<pad>"}},
      arrange_t5,
      describe_t5};
  return form;
}

const StandardForm& xlm_roberta_form() {
  static const StandardForm form{kFairseqModel, kUsualUnigramSteps, fairseq_tokens(),
                                 arrange_xlm_roberta, describe_xlm_roberta};
  return form;
}

const StandardForm& camembert_form() {
  static const StandardForm form{kFairseqModel, kUsualCamembertSteps, fairseq_tokens(),
                                 arrange_camembert, describe_camembert};
  return form;
}

}  // namespace mezzo::tokenizers
