#include "io/tokenizers/loading/wordpiece_loader.h"

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <utility>

#include "base/fail.h"
#include "io/strings/string_utils.h"
#include "io/tokenizers/text/characters.h"
#include "io/tokenizers/loading/token_meter.h"
#include "io/tokenizers/models/wordpiece.h"
#include "mezzo/core/log.h"

namespace mezzo::tokenizers {
namespace {

using nlohmann::json;

DefaultTokens default_tokens(TokenizerKind kind) {
  if (kind == TokenizerKind::funnel) {
    return {{"bos_token", "<s>"},    {"eos_token", "</s>"},  {"unk_token", "<unk>"},
            {"sep_token", "<sep>"},  {"pad_token", "<pad>"}, {"cls_token", "<cls>"},
            {"mask_token", "<mask>"}};
  }
  return {{"unk_token", "[UNK]"},
          {"sep_token", "[SEP]"},
          {"pad_token", "[PAD]"},
          {"cls_token", "[CLS]"},
          {"mask_token", "[MASK]"}};
}

// Of a repeated piece, only the last line counts.
std::vector<Piece> read_vocab_txt(const TokenizerFiles& files) {
  std::unordered_map<std::string_view, int32_t> ids;
  std::string_view rest = files.content(kVocabTxt);
  TokenMeter meter(files.origin(kVocabTxt));
  for (int32_t id = 0; !rest.empty(); ++id) {
    const std::string_view line = pop_piece(rest, "\n");
    meter.add(line);
    size_t end = 0;  // Of the piece, which leaves out white space after it.
    for (std::string_view unread = line; !unread.empty();) {
      const std::optional<char32_t> c = pop_code_point(unread);
      if (!c) fail("{}:{}: not UTF-8", files.origin(kVocabTxt), id + 1);
      if (!is_white_space(*c)) end = line.size() - unread.size();
    }
    ids[line.substr(0, end)] = id;
  }
  std::vector<Piece> pieces;
  pieces.reserve(ids.size());
  for (const auto& [text, id] : ids) pieces.push_back({std::string(text), id});
  return pieces;
}

// Transformers 5 replaces any other pipeline with BERT's, which is not what the model learnt from.
std::vector<Piece> read_wordpiece_json(const JsonDocument& pipeline) {
  pipeline.expect("/model/type", "WordPiece");
  pipeline.expect("/model/continuing_subword_prefix", WordPiece::kContinuation);
  pipeline.expect("/model/max_input_chars_per_word", WordPiece::kMaxWordCharacters);
  pipeline.expect("/normalizer/type", "BertNormalizer");
  pipeline.expect("/normalizer/clean_text", true);
  pipeline.expect("/pre_tokenizer/type", "BertPreTokenizer");
  return pipeline.read([&](const json& object) {
    std::vector<Piece> pieces;
    TokenMeter meter(pipeline.origin());
    for (const auto& [text, id] : object.at("model").at("vocab").get_ref<const json::object_t&>()) {
      meter.add(text);
      pieces.push_back({text, pipeline.to_id(id)});
    }
    return pieces;
  });
}

bool has_piece(const std::vector<Piece>& pieces, std::string_view text) {
  return std::ranges::find(pieces, text, &Piece::text) != pieces.end();
}

BertNormalization to_normalization(const json& settings, const char* lower_key,
                                   const char* chinese_key) {
  const bool lower_case = settings.value(lower_key, true);
  const json& strip_accents = member(settings, "strip_accents");
  return {.lower_case = lower_case,
          .strip_accents = strip_accents.is_null() ? lower_case : strip_accents.get<bool>(),
          .split_chinese = settings.value(chinese_key, true)};
}

BertNormalization read_normalization(const JsonDocument& config, const JsonDocument& pipeline,
                                     const std::vector<Piece>& pieces) {
  const BertNormalization normalization = config.read([](const json& settings) {
    return to_normalization(settings, "do_lower_case", "tokenize_chinese_chars");
  });
  const bool disagree = pipeline.read([&](const json& object) {
    const json& normalizer = member(object, "normalizer");
    return !normalizer.is_null() &&
           to_normalization(normalizer, "lowercase", "handle_chinese_chars") != normalization;
  });
  const auto warn = [&](const char* problem) { log(LogLevel::warning, config.origin() + problem); };
  if (disagree) {
    warn(
        " disagrees with tokenizer.json on case, accents or Chinese and, as in Transformers, wins");
  } else if (!config.contains("do_lower_case") && has_piece(pieces, "A")) {
    warn(" does not set do_lower_case, so text is lowered, yet the vocabulary has capitals");
  }
  return normalization;
}

}  // namespace

TokenizerSpec load_wordpiece(const TokenizerFiles& files, const JsonDocument& config,
                             const JsonDocument& pipeline) {
  const bool funnel = files.kind() == TokenizerKind::funnel;
  if (funnel) {
    config.expect("/clean_text", true);
    config.expect("/wordpieces_prefix", WordPiece::kContinuation);
  }
  const std::string_view source = files.vocabulary_file(kVocabTxt);
  std::vector<Piece> pieces =
      source == kTokenizerJson ? read_wordpiece_json(pipeline) : read_vocab_txt(files);
  const BertNormalization normalization = read_normalization(config, pipeline, pieces);

  const DeclaredTokens declared =
      read_declared_tokens(files, config, pipeline, default_tokens(files.kind()));
  for (const auto& [role, token] : declared.named) {
    if (role == "unk_token" && !has_piece(pieces, token.content)) {
      fail("{} has no {} for unknown words; it is damaged or belongs to another tokenizer",
           files.origin(source), excerpt(token.content));
    }
  }
  NumberedTokens tokens = number_tokens(declared, pieces);
  Frame frame{.start = {tokens.require("cls_token", config)},
              .end = {tokens.require("sep_token", config)},
              .start_type = funnel ? 2 : 0,
              .pair_type = 1};
  auto model =
      std::make_unique<const WordPiece>(pieces, normalization, tokens.require("unk_token", config));
  return {std::move(model), std::move(pieces), std::move(tokens), std::move(frame)};
}

}  // namespace mezzo::tokenizers
