#include "models/generation/generation_config.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <limits>
#include <string_view>

#include "base/fail.h"
#include "io/files/json_file.h"
#include "io/limits.h"
#include "models/loading/config_json.h"

namespace mezzo {
namespace {

using nlohmann::json;

constexpr std::string_view kGenerationFile = "generation_config.json";
constexpr int64_t kDefaultNewTokens = 128;
constexpr int64_t kMaxBeams = 1024;
constexpr int64_t kMaxTextLength = std::numeric_limits<int32_t>::max();
constexpr double kMaxPenalty = 1e9;

constexpr auto kAppliedKeys = std::to_array<std::string_view>({"decoder_start_token_id",
                                                               "bos_token_id",
                                                               "eos_token_id",
                                                               "pad_token_id",
                                                               "max_length",
                                                               "max_new_tokens",
                                                               "min_length",
                                                               "min_new_tokens",
                                                               "num_beams",
                                                               "length_penalty",
                                                               "early_stopping",
                                                               "sequence_bias",
                                                               "repetition_penalty",
                                                               "encoder_repetition_penalty",
                                                               "no_repeat_ngram_size",
                                                               "encoder_no_repeat_ngram_size",
                                                               "bad_words_ids",
                                                               "forced_bos_token_id",
                                                               "forced_eos_token_id",
                                                               "exponential_decay_length_penalty",
                                                               "suppress_tokens",
                                                               "begin_suppress_tokens",
                                                               "renormalize_logits"});

// Each with the value, beside null, under which it changes nothing. Temperature, top_k and their
// like only matter to sampling.
const json& refused_keys() {
  static const json keys = json::parse(R"({
    "do_sample": false, "num_return_sequences": 1, "num_beam_groups": 1, "penalty_alpha": 0,
    "guidance_scale": 1, "token_healing": false, "force_bos_token_to_be_generated": false,
    "dola_layers": null, "constraints": null, "force_words_ids": null, "stop_strings": null,
    "forced_decoder_ids": null, "max_time": null, "watermarking_config": null})");
  return keys;
}

void refuse_other_searches(const Config& settings) {
  const std::string advice = message(
      "Mezzo has only greedy and beam search, without it. Write the other settings to a file, and "
      "pass that as @generation_config");
  for (const auto& [key, neutral] : refused_keys().items()) {
    if (!value_in(settings, key).is_null() && value_in(settings, key) != neutral)
      settings.reject(key, advice);
  }
  if (value_in(settings, "cache_implementation") == "quantized") {
    settings.reject("cache_implementation", advice);
  }
}

void check_generation(const GenerationOptions& options) {
  if (const auto count = options.max_new_tokens; count && *count < 1) {
    fail("max_new_tokens must be 1 or more, not {}", *count);
  }
  if (const auto beams = options.num_beams; beams && (*beams < 1 || *beams > kMaxBeams)) {
    fail("num_beams must be from 1 to {}, not {}", kMaxBeams, *beams);
  }
  if (!std::isfinite(options.length_penalty.value_or(1))) {
    fail("length_penalty must be a finite number");
  }
}

Stopping read_stopping(const Config& settings) {
  const json value = value_in(settings, "early_stopping");
  if (value == "never") return Stopping::when_hopeless;
  return settings.flag("early_stopping", false) ? Stopping::at_once : Stopping::when_unlikely;
}

// Reads the keys that hold token ids.
class TokenKeys {
 public:
  TokenKeys(const Config& settings, int64_t vocab_size)
      : settings_(&settings), last_id_(vocab_size - 1) {}

  // A list, or one id alone.
  TokenIds ids(std::string_view key) const {
    return value_in(*settings_, key).empty() ? TokenIds()
                                             : settings_->integers(key, {}, 0, last_id_);
  }

  int64_t id(std::string_view key) const { return settings_->integer(key, 0, 0, last_id_); }

  std::vector<TokenIds> sequences(std::string_view key) const {
    std::vector<TokenIds> all;
    for (const json& item : value_in(*settings_, key)) {
      if (!is_sequence(item)) reject(key, "lists");
      all.push_back(item.get<TokenIds>());
    }
    return all;
  }

  std::map<TokenIds, float> biases(std::string_view key) const {
    std::map<TokenIds, float> all;
    for (const json& pair : value_in(*settings_, key)) {
      if (!pair.is_array() || pair.size() != 2 || !is_sequence(pair[0]) || !pair[1].is_number()) {
        reject(key, "pairs [ids, bias]");
      }
      all[pair[0].get<TokenIds>()] = pair[1].get<float>();
    }
    return all;
  }

 private:
  bool is_sequence(const json& value) const {
    return value.is_array() && !value.empty() && std::ranges::all_of(value, [&](const json& id) {
             return id.is_number_integer() && id >= 0 && id <= last_id_;
           });
  }

  [[noreturn]] void reject(std::string_view key, std::string_view items) const {
    settings_->reject(key, std::format("it must hold {}, with ids from 0 to {}", items, last_id_));
  }

  const Config* settings_;
  int64_t last_id_;
};

std::optional<TokenRules::Decay> read_decay(const Config& settings) {
  constexpr std::string_view kKey = "exponential_decay_length_penalty";
  const json pair = value_in(settings, kKey);
  if (pair.is_null()) return std::nullopt;
  if (!pair.is_array() || pair.size() != 2 || !pair[0].is_number_unsigned() ||
      !pair[1].is_number()) {
    settings.reject(kKey, "it must be a length and a factor");
  }
  return TokenRules::Decay{pair[0].get<int64_t>(), pair[1].get<double>()};
}

TokenRules read_token_rules(const Config& settings, const TokenKeys& tokens) {
  const auto penalty = [&](std::string_view key) {
    return static_cast<float>(settings.real(key, 1, 1 / kMaxPenalty, kMaxPenalty));
  };
  const auto length = [&](std::string_view key, int64_t fallback = 0) {
    return settings.integer(key, fallback, 0, kMaxTextLength);
  };
  return {
      .sequence_bias = tokens.biases("sequence_bias"),
      .encoder_repetition_penalty = penalty("encoder_repetition_penalty"),
      .repetition_penalty = penalty("repetition_penalty"),
      .no_repeat_ngram_size = length("no_repeat_ngram_size"),
      .encoder_no_repeat_ngram_size = length("encoder_no_repeat_ngram_size"),
      .bad_words_ids = tokens.sequences("bad_words_ids"),
      // min_length, like max_length, counts the start token.
      .min_new_tokens = length("min_new_tokens", std::max<int64_t>(length("min_length") - 1, 0)),
      .forced_bos_token_id = tokens.ids("forced_bos_token_id"),
      .forced_eos_token_id = tokens.ids("forced_eos_token_id"),
      .exponential_decay_length_penalty = read_decay(settings),
      .suppress_tokens = tokens.ids("suppress_tokens"),
      .begin_suppress_tokens = tokens.ids("begin_suppress_tokens")};
}

}  // namespace

// Older checkpoints keep the keys among those of config.json.
Config read_generation_file(const StoredModel& pretrained, const std::filesystem::path& file) {
  if (!file.empty()) return Config::read(file);
  if (const auto own = pretrained.source().find(kGenerationFile)) return Config::read(*own);
  Config settings("{}", pretrained.source().require("config.json").string());
  const auto copy = [&](std::string_view key) {
    if (const json value = value_in(pretrained.config(), key); !value.is_null()) {
      settings.set_json(key, value.dump());
    }
  };
  std::ranges::for_each(kAppliedKeys, copy);
  for (const auto& item : refused_keys().items()) copy(item.key());
  return settings;
}

GenerationConfig::GenerationConfig(Config settings, int64_t start_token, const TokenIds& end_tokens)
    : settings_(std::move(settings)) {
  if (value_in(settings_, "decoder_start_token_id").is_null()) {
    settings_.set("decoder_start_token_id",
                  settings_.integer("bos_token_id", start_token, 0, limits::kMaxDimension));
  }
  // A null means that no token ends a text.
  if (value_in(settings_, "eos_token_id").is_null() && !settings_.is_null("eos_token_id")) {
    settings_.set_json("eos_token_id", json(end_tokens).dump());
  }
}

GenerationOptions GenerationConfig::defaults() const {
  const auto has = [&](std::string_view key) { return !value_in(settings_, key).is_null(); };
  GenerationOptions options;
  if (has("max_new_tokens")) {
    options.max_new_tokens = settings_.integer("max_new_tokens", 0, 1, kMaxTextLength);
  } else if (has("max_length")) {
    options.max_new_tokens = settings_.integer("max_length", 0, 2, kMaxTextLength) - 1;
  }
  if (has("num_beams")) options.num_beams = settings_.integer("num_beams", 0, 1, kMaxBeams);
  if (has("length_penalty")) {
    options.length_penalty = settings_.real("length_penalty", 0, -kMaxPenalty, kMaxPenalty);
  }
  return options;
}

void GenerationConfig::set_defaults(const GenerationOptions& options) {
  check_generation(options);
  // A new max_new_tokens would overrule the max_length that a user of Transformers passes.
  if (options.max_new_tokens && value_in(settings_, "max_new_tokens").is_null()) {
    settings_.set("max_length", *options.max_new_tokens + 1);
  } else if (options.max_new_tokens) {
    settings_.set("max_new_tokens", *options.max_new_tokens);
  }
  if (options.num_beams) settings_.set("num_beams", *options.num_beams);
  if (options.length_penalty) settings_.set("length_penalty", *options.length_penalty);
}

SearchSettings GenerationConfig::search_settings(const GenerationOptions& options,
                                                 int64_t vocab_size) const {
  check_generation(options);
  refuse_other_searches(settings_);
  const GenerationOptions own = defaults();
  const TokenKeys tokens(settings_, vocab_size);
  return {.start_token = tokens.id("decoder_start_token_id"),
          .end_tokens = tokens.ids("eos_token_id"),
          .max_new_tokens =
              options.max_new_tokens.value_or(own.max_new_tokens.value_or(kDefaultNewTokens)),
          .num_beams = options.num_beams.value_or(own.num_beams.value_or(1)),
          .length_penalty = options.length_penalty.value_or(own.length_penalty.value_or(1)),
          .stopping = read_stopping(settings_),
          .rules = read_token_rules(settings_, tokens),
          .renormalize_logits = settings_.flag("renormalize_logits", false)};
}

void GenerationConfig::save(const std::filesystem::path& folder) const {
  json saved = json::parse(settings_.dump());
  // Transformers would otherwise stop at 20 tokens.
  if (!defaults().max_new_tokens) saved["max_length"] = kDefaultNewTokens + 1;
  for (const char* stale : {"_from_model_config", "transformers_version"}) saved.erase(stale);
  io::write_json(folder / kGenerationFile, saved);
}

}  // namespace mezzo
