#include "io/tokenizers/loading/declared_tokens.h"

#include <algorithm>
#include <array>
#include <set>
#include <unordered_map>

#include "base/fail.h"
#include "io/limits.h"
#include "io/strings/string_utils.h"
#include "io/tokenizers/loading/json_document.h"
#include "io/tokenizers/loading/tokenizer_files.h"

namespace mezzo::tokenizers {
namespace {

using nlohmann::json;

// In the order in which Transformers numbers those that the vocabulary lacks.
constexpr auto kRoles = std::to_array<const char*>(
    {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"});
constexpr const char* kExtra = "extra_special_tokens";
constexpr const char* kOlderExtra = "additional_special_tokens";

AddedToken to_token(const json& token, bool special_by_default) {
  if (token.is_string()) return {.content = token.get<std::string>(), .special = true};
  const bool special = token.value("special", special_by_default);
  return {.content = token.at("content").get<std::string>(),
          .special = special,
          .normalized = token.value("normalized", !special),
          .single_word = token.value("single_word", false),
          .lstrip = token.value("lstrip", false),
          .rstrip = token.value("rstrip", false)};
}

void append_tokens(const json& list, std::vector<AddedToken>& tokens) {
  for (const json& token : list) tokens.push_back(to_token(token, true));
}

// Null empties the role.
void assign(DeclaredTokens& declared, const std::string& role, const json& value) {
  auto& named = declared.named;
  auto entry = std::ranges::find_if(named, [&](const auto& known) { return known.first == role; });
  if (entry == named.end()) entry = named.emplace(named.end(), role, AddedToken());
  entry->second = value.is_null() ? AddedToken() : to_token(value, true);
  if (value.is_object()) {
    declared.described.insert(role);
  } else {
    declared.described.erase(role);
  }
}

// The keys that tokenizer_config.json and special_tokens_map.json have in common.
void read_special_tokens(const JsonDocument& file, const json& settings, const json& extra,
                         DeclaredTokens& declared) {
  const auto name = [&](const std::string& role, const json& value) {
    assign(declared, role, value);
    limits::kTokenRoles.check(declared.named.size(), file.origin());
  };
  for (const auto& [key, value] : settings.items()) {
    const bool standard = std::ranges::find(kRoles, key) != kRoles.end();
    if (standard || (key.ends_with("_token") && value.is_string())) name(key, value);
  }
  if (extra.is_object()) {
    for (const auto& [role, value] : extra.items()) name(role, value);
  } else if (settings.contains(kExtra) || !extra.is_null()) {
    if (!declared.extra) declared.extra.emplace();
    append_tokens(extra, *declared.extra);
  }
}

std::set<std::string_view> special_contents(const DeclaredTokens& declared) {
  std::set<std::string_view> contents;
  for (const auto& [role, token] : declared.named) contents.insert(token.content);
  if (!declared.extra) return contents;
  for (const AddedToken& token : *declared.extra) contents.insert(token.content);
  return contents;
}

void read_listed_tokens(const JsonDocument& pipeline, DeclaredTokens& declared) {
  pipeline.read([&](const json& object) {
    for (const json& token : member(object, "added_tokens")) {
      declared.listed[pipeline.to_id(token.at("id"))] = {to_token(token, false), pipeline.origin()};
    }
  });
}

// Without added_tokens_decoder, three more files have a say, each overriding the one before.
void read_older_files(const TokenizerFiles& files, const JsonDocument& pipeline,
                      DeclaredTokens& declared) {
  const JsonDocument special_map(files, kSpecialTokensMap);
  special_map.read([&](const json& settings) {
    read_special_tokens(special_map, settings, member(settings, kExtra), declared);
    append_tokens(member(settings, kOlderExtra), declared.extra_by_default);
  });
  const JsonDocument added(files, kAddedTokensJson);
  const std::set<std::string_view> specials = special_contents(declared);
  added.read([&](const json& ids) {
    for (const auto& [content, id] : ids.items()) {
      const bool special = specials.contains(content);
      declared.listed[added.to_id(id)] = {
          {.content = content, .special = special, .normalized = !special}, added.origin()};
    }
  });
  read_listed_tokens(pipeline, declared);
}

}  // namespace

const std::string& DeclaredTokens::require(std::string_view role,
                                           const JsonDocument& config) const {
  for (const auto& [each, token] : named) {
    if (each == role) return token.content;
  }
  config.refuse(role, nullptr);
}

std::optional<int32_t> NumberedTokens::find(std::string_view role) const {
  const auto entry = named.find(role);
  return entry == named.end() ? std::nullopt : std::optional(entry->second.id);
}

const AddedToken& NumberedTokens::require(std::string_view role, const JsonDocument& config) const {
  const auto entry = named.find(role);
  if (entry == named.end()) config.refuse(role, nullptr);
  return entry->second;
}

DeclaredTokens read_declared_tokens(const TokenizerFiles& files, const JsonDocument& config,
                                    const JsonDocument& pipeline, const DefaultTokens* defaults) {
  DeclaredTokens declared;
  for (const char* role : kRoles) {
    assign(declared, role,
           defaults && defaults->contains(role) ? json(defaults->at(role)) : json());
  }
  if (!defaults) read_listed_tokens(pipeline, declared);
  config.read([&](const json& settings) {
    const char* extra_key = settings.contains(kExtra) ? kExtra : kOlderExtra;
    const json& extra = member(settings, extra_key);
    if (settings.contains(extra_key) && extra.is_null()) declared.extra.emplace();
    read_special_tokens(config, settings, extra, declared);
    for (const auto& [id, token] : member(settings, "added_tokens_decoder").items()) {
      const json number = is_digits(id) ? json::parse(id) : json(id);
      declared.listed[config.to_id(number)] = {to_token(token, false), config.origin()};
    }
  });
  if (!config.contains("added_tokens_decoder")) read_older_files(files, pipeline, declared);
  std::erase_if(declared.named, [](const auto& entry) { return entry.second.content.empty(); });
  return declared;
}

NumberedTokens number_tokens(const DeclaredTokens& declared, std::span<const Piece> pieces) {
  std::unordered_map<std::string_view, int32_t> piece_ids(pieces.size());
  for (const Piece& piece : pieces) piece_ids[piece.text] = piece.id;

  NumberedTokens numbered;
  std::unordered_map<std::string_view, size_t> places;  // In `numbered.added`.
  auto next_id = static_cast<int32_t>(pieces.size());
  // The first declaration of a token decides how it is matched.
  const auto add = [&](const AddedToken& token) -> AddedToken& {
    const auto [place, is_new] = places.try_emplace(token.content, numbered.added.size());
    if (is_new) {
      const auto piece = piece_ids.find(token.content);
      numbered.added.push_back(token);
      numbered.added.back().id = piece == piece_ids.end() ? next_id : piece->second;
      next_id = std::max(next_id, numbered.added.back().id + 1);
    }
    return numbered.added[place->second];
  };

  for (const auto& [id, listed] : declared.listed) {
    if (const int32_t given = add(listed.token).id; given != id) {
      fail("{}: the added token {} has id {}, but the vocabulary gives it {}", listed.origin,
           excerpt(listed.token.content), id, given);
    }
  }
  std::set<int32_t> special;
  for (const auto& [role, token] : declared.named) {
    AddedToken& added = add(token);
    added.special = true;
    numbered.named[role] = added;
    special.insert(added.id);
  }
  for (const AddedToken& token : declared.extra ? *declared.extra : declared.extra_by_default) {
    if (!token.content.empty()) special.insert(add(token).id);
  }
  numbered.special.assign(special.begin(), special.end());
  return numbered;
}

}  // namespace mezzo::tokenizers
