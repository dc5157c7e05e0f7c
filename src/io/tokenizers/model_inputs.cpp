#include "io/tokenizers/model_inputs.h"

#include <algorithm>

#include "base/fail.h"
#include "io/limits.h"
#include "io/tokenizers/loading/json_document.h"

namespace mezzo::tokenizers {

std::optional<int64_t> read_model_max_length(const nlohmann::json& config,
                                             const std::string& origin) {
  const char* key = config.contains("model_max_length") ? "model_max_length" : "max_len";
  const nlohmann::json& length = member(config, key);
  if (length.is_null()) return std::nullopt;
  if (!length.is_number() || length < 1) {
    fail("{}: {} is {:.80}, but it must be a positive number", origin, key, length.dump());
  }
  // Transformers writes 1e30 for none.
  if (length.get<double>() > limits::kMaxDimension) return std::nullopt;
  return length.get<int64_t>();
}

std::optional<bool> takes_type_ids(const nlohmann::json& config, const std::string& origin) {
  const nlohmann::json& names = member(config, "model_input_names");
  if (names.is_null()) return std::nullopt;
  if (!names.is_array() || std::ranges::count(names, nlohmann::json("input_ids")) == 0) {
    fail("{}: model_input_names is {:.80}, but it must be a list that holds \"input_ids\"", origin,
         names.dump());
  }
  return std::ranges::count(names, nlohmann::json("token_type_ids")) > 0;
}

}  // namespace mezzo::tokenizers
