#include "io/text/wordpiece_loader.h"

#include <algorithm>
#include <array>
#include <format>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "core/fail.h"
#include "io/text/string_utils.h"
#include "mezzo/core/log.h"

namespace mezzo {
namespace {

using nlohmann::json;

// Transformers' classes that give BertTokenizer's ids.
constexpr auto kClasses = std::to_array<std::string_view>(
    {"BertTokenizer", "MobileBertTokenizer", "DistilBertTokenizer", "ElectraTokenizer"});

// With their defaults, in the order in which Transformers numbers those that the vocabulary lacks.
constexpr auto kNamedTokens = std::to_array<std::pair<const char*, std::string_view>>({
    {"bos_token", ""},
    {"eos_token", ""},
    {"unk_token", "[UNK]"},
    {"sep_token", "[SEP]"},
    {"pad_token", "[PAD]"},
    {"cls_token", "[CLS]"},
    {"mask_token", "[MASK]"},
});

// Null if it is absent.
const json& member(const json& object, const char* key) {
  static const json absent;
  const auto value = object.find(key);
  return value == object.end() ? absent : *value;
}

class Loader {
 public:
  explicit Loader(const TokenizerFiles& files)
      : files_(files),
        config_(files.json_object(kTokenizerConfig)),
        pipeline_(files.json_object(kTokenizerJson)) {}

  WordPieceSpec load() && {
    try {
      read_vocabulary();
      read_settings();
      read_added_tokens();
      read_special_tokens();
    } catch (const json::exception& error) {
      fail("{} is damaged: {}", files_.origin(reading_), error.what());
    }
    return std::move(spec_);
  }

 private:
  void read_vocabulary() {
    if (std::ranges::find(kClasses, files_.tokenizer_class()) == kClasses.end()) {
      refuse("tokenizer_class", files_.tokenizer_class());
    }
    if (files_.has(kTokenizerJson)) {
      read_tokenizer_json();
    } else if (files_.has(kVocabTxt)) {
      read_vocab_txt();
    } else {
      fail("neither {} nor {} exists; copy the tokenizer's files from the model this one came from",
           files_.origin(kTokenizerJson), files_.origin(kVocabTxt));
    }
    next_id_ = static_cast<int32_t>(spec_.pieces.size());
  }

  void read_vocab_txt() {
    reading_ = kVocabTxt;
    std::string_view rest = files_.content(kVocabTxt);
    for (int32_t id = 0; !rest.empty(); ++id) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(std::min(line.size() + 1, rest.size()));
      size_t end = 0;  // Of the piece, which leaves out white space after it.
      for (std::string_view unread = line; !unread.empty();) {
        const std::optional<char32_t> c = pop_code_point(unread);
        if (!c) fail("{}:{}: not UTF-8", files_.origin(reading_), id + 1);
        if (!is_white_space(*c)) end = line.size() - unread.size();
      }
      spec_.pieces[std::string(line.substr(0, end))] = id;
    }
  }

  // Transformers 5 replaces any other pipeline with BERT's, which is not what the model learnt
  // from.
  void read_tokenizer_json() {
    reading_ = kTokenizerJson;
    expect(pipeline_, "/model/type", "WordPiece");
    expect(pipeline_, "/model/continuing_subword_prefix", WordPiece::kContinuation);
    expect(pipeline_, "/model/max_input_chars_per_word", WordPiece::kMaxWordCharacters);
    expect(pipeline_, "/normalizer/type", "BertNormalizer");
    expect(pipeline_, "/normalizer/clean_text", true);
    expect(pipeline_, "/pre_tokenizer/type", "BertPreTokenizer");
    expect(pipeline_, "/truncation/direction", "Right");
    const auto& vocab = pipeline_.at("model").at("vocab").get_ref<const json::object_t&>();
    for (const auto& [piece, id] : vocab) spec_.pieces[piece] = to_id(id);
  }

  void read_settings() {
    const auto vocabulary_file = std::exchange(reading_, kTokenizerConfig);
    expect(config_, "/truncation_side", "right");
    expect(config_, "/split_special_tokens", false);
    spec_.normalization = normalization(config_, "do_lower_case", "tokenize_chinese_chars");

    reading_ = vocabulary_file;
    const json& normalizer = member(pipeline_, "normalizer");
    if (!normalizer.is_null() &&
        normalization(normalizer, "lowercase", "handle_chinese_chars") != spec_.normalization) {
      warn(
          "disagrees with tokenizer.json on case, accents or Chinese and, as in Transformers, "
          "wins");
    } else if (!config_.contains("do_lower_case") && spec_.pieces.contains("A")) {
      warn("does not set do_lower_case, so text is lowered, yet the vocabulary has capitals");
    }
  }

  static BertNormalization normalization(const json& settings, const char* lower_key,
                                         const char* chinese_key) {
    const bool lower_case = settings.value(lower_key, true);
    const json& strip_accents = member(settings, "strip_accents");
    return {.lower_case = lower_case,
            .strip_accents = strip_accents.is_null() ? lower_case : strip_accents.get<bool>(),
            .split_chinese = settings.value(chinese_key, true)};
  }

  void read_added_tokens() {
    std::map<int32_t, AddedToken> by_id;
    reading_ = kTokenizerConfig;
    if (!config_.contains("extra_special_tokens")) {
      config_["extra_special_tokens"] = member(config_, "additional_special_tokens");
    }
    if (config_.contains("added_tokens_decoder")) {
      for (const auto& [id, token] : config_["added_tokens_decoder"].items()) {
        by_id[to_id(json::parse(id))] = to_token(token, false);
      }
    } else {
      by_id = read_older_added_tokens();
    }
    for (const auto& [id, token] : by_id) {
      if (const int32_t given = add_token(token); given != id) {
        fail("{}: the added token {} has id {}, but the vocabulary gives it {}",
             files_.origin(reading_), excerpt(token.content), id, given);
      }
    }
  }

  // Without added_tokens_decoder, three files have a say, each overriding the one before.
  std::map<int32_t, AddedToken> read_older_added_tokens() {
    reading_ = kSpecialTokensMap;
    const json overrides = files_.json_object(reading_);
    for (const json& token : overrides) expect(token, "/single_word", false);
    config_.update(overrides);

    reading_ = kTokenizerConfig;
    std::vector<std::string> special;
    for (const auto& [key, fallback] : kNamedTokens) {
      if (!member(config_, key).is_null()) special.push_back(to_token(config_[key], true).content);
    }
    for (const json& token : config_["extra_special_tokens"]) {
      special.push_back(to_token(token, true).content);
    }

    std::map<int32_t, AddedToken> by_id;
    reading_ = kAddedTokensJson;
    const json listed = files_.json_object(reading_);
    for (const auto& [content, id] : listed.items()) {
      by_id[to_id(id)] = {.content = content,
                          .normalized = std::ranges::find(special, content) == special.end()};
    }
    if (files_.has(kTokenizerJson)) reading_ = kTokenizerJson;
    for (const json& token : member(pipeline_, "added_tokens")) {
      by_id[to_id(token.at("id"))] = to_token(token, false);
    }
    return by_id;
  }

  void read_special_tokens() {
    reading_ = kTokenizerConfig;
    std::map<std::string_view, int32_t> ids;
    for (const auto& [key, fallback] : kNamedTokens) {
      const json value = config_.value(key, json(fallback));
      if (value.is_null()) continue;
      const AddedToken token = to_token(value, true);
      if (key == std::string_view("unk_token") && !spec_.pieces.contains(token.content)) {
        fail("{} has no {} for unknown words; it is damaged or belongs to another tokenizer",
             files_.origin(files_.has(kTokenizerJson) ? kTokenizerJson : kVocabTxt),
             excerpt(token.content));
      }
      if (!token.content.empty()) ids[key] = add_token(token);
    }
    for (const auto& [key, value] : config_.items()) {
      if (key.ends_with("_token") && value.is_string() && !ids.contains(key)) {
        add_token(to_token(value, true));
      }
    }
    for (const char* key : {"extra_special_tokens", "additional_special_tokens"}) {
      for (const json& token : member(config_, key)) add_token(to_token(token, true));
    }

    const auto required = [&](std::string_view key) {
      if (!ids.contains(key)) refuse(key, nullptr);
      return ids[key];
    };
    spec_.unknown_id = required("unk_token");
    spec_.special_ids = {.start = {required("cls_token")}, .end = {required("sep_token")}};
  }

  // A token that is also a piece has the piece's id. Others are numbered on from the vocabulary.
  int32_t add_token(AddedToken token) {
    const auto [entry, is_new] = added_ids_.try_emplace(token.content, next_id_);
    if (is_new) {
      const auto piece = spec_.pieces.find(token.content);
      if (piece != spec_.pieces.end()) entry->second = piece->second;
      token.id = entry->second;
      next_id_ = std::max(next_id_, token.id + 1);
      spec_.added_tokens.push_back(std::move(token));
    }
    return entry->second;
  }

  // `lstrip` and `rstrip` need no reading: white space beside a token gives no ids in any case.
  AddedToken to_token(const json& token, bool special) const {
    if (token.is_string()) return {.content = token.get<std::string>()};
    expect(token, "/single_word", false);
    return {.content = token.at("content").get<std::string>(),
            .normalized = token.value("normalized", !token.value("special", special))};
  }

  int32_t to_id(const json& id) const {
    constexpr uint64_t kMaxId = std::numeric_limits<int32_t>::max() / 2;
    if (!id.is_number_unsigned() || id.get<uint64_t>() > kMaxId) {
      fail("{} is damaged: {} is not a token id", files_.origin(reading_), excerpt(id.dump()));
    }
    return id.get<int32_t>();
  }

  // A setting may be absent, but not different.
  void expect(const json& object, const std::string& path, const json& expected) const {
    const json::json_pointer pointer(path);
    if (object.contains(pointer) && object[pointer] != expected) {
      refuse(path.substr(1), object[pointer]);
    }
  }

  [[noreturn]] void refuse(std::string_view setting, const json& value) const {
    fail("{}: {} = {} is not implemented; Mezzo has BERT's standard WordPiece",
         files_.origin(reading_), setting, value.dump());
  }

  void warn(std::string_view problem) const {
    log(LogLevel::warning, std::format("{} {}", files_.origin(kTokenizerConfig), problem));
  }

  const TokenizerFiles& files_;
  json config_;
  json pipeline_;                                // tokenizer.json
  std::string_view reading_ = kTokenizerConfig;  // The file that an error names.
  WordPieceSpec spec_;
  Vocabulary added_ids_;
  int32_t next_id_ = 0;
};

}  // namespace

WordPieceSpec load_wordpiece(const TokenizerFiles& files) {
  return Loader(files).load();
}

}  // namespace mezzo
