#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "io/strings/string_utils.h"
#include "io/tokenizers/loading/json_document.h"
#include "io/tokenizers/steps/pre_tokenizers.h"
#include "io/tokenizers/text/characters.h"
#include "io/tokenizers/text/pattern.h"

// What steps of different stages of tokenizer.json have in common.
namespace mezzo::tokenizers {

inline Pattern read_pattern(const nlohmann::json& step, const JsonDocument& file) {
  const nlohmann::json& pattern = step.at("pattern");
  return pattern.contains("String")
             ? Pattern::literal(pattern["String"].get<std::string>(), file.origin())
             : Pattern::from_oniguruma(pattern.at("Regex").get<std::string>(), file.origin());
}

inline Metaspace read_metaspace(const nlohmann::json& step, const JsonDocument& file) {
  Metaspace metaspace{.marker = step.at("replacement").get<std::string>(),
                      .split = step.value("split", true)};
  if (count_code_points(metaspace.marker) != 1) file.refuse("replacement", metaspace.marker);
  const std::string scheme = step.value("prepend_scheme", "always");
  if (scheme == "never" || !step.value("add_prefix_space", true)) {
    metaspace.prefix = Metaspace::Prefix::never;
  } else if (scheme == "first") {
    metaspace.prefix = Metaspace::Prefix::first;
  } else if (scheme != "always") {
    file.refuse("prepend_scheme", scheme);
  }
  return metaspace;
}

}  // namespace mezzo::tokenizers
