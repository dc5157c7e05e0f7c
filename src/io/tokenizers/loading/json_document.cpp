#include "io/tokenizers/loading/json_document.h"

#include <utility>

#include "base/fail.h"
#include "io/files/damage.h"
#include "io/limits.h"
#include "io/strings/string_utils.h"

namespace mezzo::tokenizers {

using nlohmann::json;

const json& member(const json& object, const char* key) {
  static const json absent;
  const auto value = object.find(key);
  return value == object.end() ? absent : *value;
}

std::string string_or_empty(const json& object, const char* key) {
  const json& value = member(object, key);
  return value.is_string() ? value.get<std::string>() : "";
}

JsonDocument::JsonDocument(const TokenizerFiles& files, std::string_view name)
    : origin_(files.origin(name)), object_(files.json_object(name)) {}

JsonDocument::JsonDocument(std::string origin, json object)
    : origin_(std::move(origin)), object_(std::move(object)) {}

bool JsonDocument::flag(const char* key, bool fallback) const {
  const json& value = member(object_, key);
  if (value.is_null()) return fallback;
  if (!value.is_boolean()) damaged(std::string(key) + " must be true or false");
  return value.get<bool>();
}

int32_t JsonDocument::to_id(const json& id) const {
  if (!id.is_number_unsigned()) damaged(excerpt(id.dump()) + " is not a token id");
  if (std::cmp_greater_equal(id.get<uint64_t>(), limits::kTokens.most)) {
    limits::kTokens.refuse(origin_);
  }
  return id.get<int32_t>();
}

void JsonDocument::expect(const std::string& path, const json& expected) const {
  const json::json_pointer pointer(path);
  if (object_.contains(pointer) && object_[pointer] != expected) {
    refuse(path.substr(1), object_[pointer]);
  }
}

void JsonDocument::refuse(std::string_view setting, const json& value) const {
  fail("{}: {} = {} is not implemented", origin_, setting, io::printable(value.dump()));
}

void JsonDocument::refuse_step(std::string_view stage, const json& type,
                               std::string_view built) const {
  fail("{}: the {} {} is not implemented; Mezzo has {}", origin_, stage, io::printable(type.dump()),
       built);
}

void JsonDocument::damaged(std::string_view problem) const {
  fail("{} is damaged: {}", origin_, problem);
}

}  // namespace mezzo::tokenizers
