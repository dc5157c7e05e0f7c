#pragma once

#include <string_view>

#include <nlohmann/json.hpp>

#include "mezzo/models/config.h"

namespace mezzo {

// Null if it is absent.
inline nlohmann::json value_in(const Config& config, std::string_view key) {
  return nlohmann::json::parse(config.json(key));
}

}  // namespace mezzo
