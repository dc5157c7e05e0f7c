#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace mezzo {

enum class LogLevel : std::uint8_t { info, warning };

/// A message is one line, without its line break.
using LogHandler = std::function<void(LogLevel, std::string_view message)>;

/// Sends Mezzo's messages to `handler` and returns the previous one. An empty handler restores the
/// default, which prints to standard error.
LogHandler set_log_handler(LogHandler handler);

}  // namespace mezzo
