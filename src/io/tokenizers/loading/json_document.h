#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "io/files/damage.h"
#include "io/tokenizers/loading/tokenizer_files.h"

namespace mezzo::tokenizers {

// Null if it is absent.
const nlohmann::json& member(const nlohmann::json& object, const char* key);

std::string string_or_empty(const nlohmann::json& object, const char* key);

// One JSON file of a tokenizer, with errors that name it. An absent file is an empty object.
class JsonDocument {
 public:
  JsonDocument(const TokenizerFiles& files, std::string_view name);
  // One that stands in for the file `origin`.
  JsonDocument(std::string origin, nlohmann::json object);

  const std::string& origin() const { return origin_; }

  // Returns `reader(object)`. A value that is missing or of the wrong type means a damaged file.
  auto read(const auto& reader) const {
    try {
      return reader(object_);
    } catch (const nlohmann::json::exception& error) {
      damaged(io::printable(error.what()));
    }
  }

  bool contains(const char* key) const { return object_.contains(key); }
  // `fallback` if it is absent or null.
  bool flag(const char* key, bool fallback) const;
  int32_t to_id(const nlohmann::json& id) const;

  // The setting at a path such as "/model/type" may be absent, but not different.
  void expect(const std::string& path, const nlohmann::json& expected) const;
  [[noreturn]] void refuse(std::string_view setting, const nlohmann::json& value) const;
  // For a step, such as the "normalizer" of type "Nmt". `built` lists the types that there are.
  [[noreturn]] void refuse_step(std::string_view stage, const nlohmann::json& type,
                                std::string_view built) const;
  [[noreturn]] void damaged(std::string_view problem) const;

 private:
  std::string origin_;
  nlohmann::json object_;
};

}  // namespace mezzo::tokenizers
