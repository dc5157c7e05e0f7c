#include "io/limits.h"
#include "io/tokenizers/loading/stages.h"
#include "io/tokenizers/loading/step_fields.h"
#include "io/tokenizers/loading/step_readers.h"
#include "io/tokenizers/steps/bert_text.h"
#include "io/tokenizers/steps/character_map.h"

namespace mezzo::tokenizers {
namespace {

using nlohmann::json;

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

// One that was taken from a SentencePiece model is binary.
CharacterMap read_character_map(const json& map, const JsonDocument& file) {
  const std::string bytes = map.is_binary()
                                ? std::string(map.get_binary().begin(), map.get_binary().end())
                                : decode_base64(map.get<std::string>(), file);
  return {bytes, file.origin()};
}

std::string read_insertion(const json& text, const JsonDocument& file) {
  std::string insertion = text.get<std::string>();
  limits::kReplacementBytes.check(insertion.size(), file.origin());
  return insertion;
}

BertNormalizer read_bert_normalizer(const json& step) {
  const bool lowers = step.at("lowercase").get<bool>();
  const json& strips = member(step, "strip_accents");
  return {.clean = step.at("clean_text").get<bool>(),
          .split_chinese = step.at("handle_chinese_chars").get<bool>(),
          .strip_accents = strips.is_null() ? lowers : strips.get<bool>(),
          .lower_case = lowers};
}

Normalizer read_normalizer(const json& step, const JsonDocument& file) {
  const json& type = step["type"];
  if (type == "BertNormalizer") return read_bert_normalizer(step);
  if (type == "Precompiled") return read_character_map(step.at("precompiled_charsmap"), file);
  if (type == "NFD") return UnicodeForm{};
  if (type == "NFC") return UnicodeForm{.composed = true};
  if (type == "NFKD") return UnicodeForm{.compatibility = true};
  if (type == "NFKC") return UnicodeForm{.compatibility = true, .composed = true};
  if (type == "Lowercase") return lower_case;
  if (type == "StripAccents") return strip_marks;
  if (type == "Prepend") return Prepend{read_insertion(step.at("prepend"), file)};
  if (type == "Replace") {
    return Replace{read_pattern(step, file), read_insertion(step.at("content"), file)};
  }
  if (type == "Strip") {
    return StripSpaces{step.at("strip_left").get<bool>(), step.at("strip_right").get<bool>()};
  }
  file.refuse_step("normalizer", type,
                   "BertNormalizer, Lowercase, NFC, NFD, NFKC, NFKD, Precompiled, Prepend, "
                   "Replace, Strip and StripAccents");
}

}  // namespace

std::vector<Normalizer> read_normalizers(const JsonDocument& file) {
  return file.read([&](const json& object) {
    std::vector<Normalizer> normalizers;
    for (const json* step : steps_of(object, kNormalizer, file.origin())) {
      normalizers.push_back(read_normalizer(*step, file));
    }
    return normalizers;
  });
}

}  // namespace mezzo::tokenizers
