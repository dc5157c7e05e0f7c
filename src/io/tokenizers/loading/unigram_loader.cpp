#include "io/tokenizers/loading/unigram_loader.h"

#include <algorithm>
#include <format>
#include <utility>

#include "base/fail.h"
#include "io/limits.h"
#include "io/tokenizers/loading/spiece_model.h"
#include "io/tokenizers/loading/token_meter.h"
#include "io/tokenizers/models/unigram.h"
#include "mezzo/core/log.h"

namespace mezzo::tokenizers {
namespace {

using nlohmann::json;

constexpr std::string_view kSentinelStart = "<extra_id_";

std::string decode_base64(std::string_view text, const JsonDocument& file) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  uint32_t bits = 0;
  int pending = 0;  // How many of `bits` are not yet written.
  for (const char c : text.substr(0, text.find_last_not_of('=') + 1)) {
    const size_t digit = kDigits.find(c);
    if (digit == std::string_view::npos) file.damaged("its precompiled_charsmap is not Base64");
    bits = (bits << 6) | digit;
    pending += 6;
    if (pending >= 8) {
      pending -= 8;
      bytes.push_back(static_cast<char>(bits >> pending));
    }
  }
  return bytes;
}

// Transformers 5 drops every other step. That is harmless if it only tidies white space, which
// gives no ids anyway; otherwise the result is not what the model learnt from.
std::string read_character_map(const json& normalizer, const JsonDocument& pipeline) {
  if (normalizer.is_null()) return "";
  const json steps = normalizer.at("type") == "Sequence" ? normalizer.at("normalizers")
                                                         : json::array({normalizer});
  std::string bytes;
  for (const json& step : steps) {
    const json& type = step.at("type");
    const bool tidies_spaces =
        type == "Strip" || (type == "Replace" && member(step.at("pattern"), "Regex") == " {2,}");
    if (type == "Precompiled" && bytes.empty()) {
      bytes = decode_base64(step.at("precompiled_charsmap").get<std::string>(), pipeline);
    } else if (!tidies_spaces) {
      pipeline.refuse("normalizer", type);
    }
  }
  return bytes;
}

SpieceModel read_unigram_json(const JsonDocument& pipeline) {
  pipeline.expect("/model/type", "Unigram");
  return pipeline.read([&](const json& object) {
    SpieceModel model{.character_map = read_character_map(member(object, "normalizer"), pipeline),
                      .unknown_id = pipeline.to_id(object.at("model").at("unk_id"))};
    TokenMeter meter(pipeline.origin());
    for (const json& entry : object["model"].at("vocab").get_ref<const json::array_t&>()) {
      const auto id = static_cast<int32_t>(model.pieces.size());
      model.pieces.push_back({entry.at(0).get<std::string>(), id, entry.at(1).get<double>()});
      meter.add(model.pieces.back().text);
    }
    return model;
  });
}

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

}  // namespace

TokenizerSpec load_unigram(const TokenizerFiles& files, const JsonDocument& config,
                           const JsonDocument& pipeline) {
  const std::string_view source = files.vocabulary_file(kSpieceModel);
  const std::string origin = files.origin(source);
  SpieceModel model = source == kTokenizerJson ? read_unigram_json(pipeline)
                                               : parse_spiece_model(files.content(source), origin);
  if (std::ssize(model.pieces) <= Unigram::kUnknownId) {
    fail("{} is damaged: it has only {} pieces", origin, model.pieces.size());
  }
  if (model.unknown_id != Unigram::kUnknownId) {
    log(LogLevel::warning,
        std::format("{} has its unknown piece at id {}, but as in Transformers unknown characters "
                    "get T5's id {}",
                    origin, model.unknown_id, Unigram::kUnknownId));
  }

  DeclaredTokens declared =
      read_declared_tokens(files, config, pipeline,
                           {{"eos_token", "</s>"}, {"unk_token", "<unk>"}, {"pad_token", "<pad>"}});
  const int32_t sentinel_count = read_sentinel_count(config);
  if (source == kSpieceModel) {  // tokenizer.json has been through this already.
    for (int32_t number = sentinel_count - 1; number >= 0; --number) {
      model.pieces.push_back({sentinel(number), static_cast<int32_t>(model.pieces.size())});
    }
    declared.extra_by_default = std::move(model.symbols);
  }
  add_sentinels(sentinel_count, config, declared.extra_by_default);

  NumberedTokens tokens = number_tokens(declared, model.pieces);
  Frame frame{.end = {tokens.require("eos_token", config)}};
  auto unigram =
      std::make_unique<const Unigram>(model.pieces, CharacterMap(model.character_map, origin));
  return {std::move(unigram), std::move(model.pieces), std::move(tokens), std::move(frame)};
}

}  // namespace mezzo::tokenizers
