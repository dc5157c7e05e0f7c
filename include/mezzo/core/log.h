#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace mezzo {

enum class LogLevel : std::uint8_t { info, warning };

using LogHandler = std::function<void(LogLevel, std::string_view message)>;

/// Sends Mezzo's messages to `handler` and returns the previous one. An empty handler restores the
/// default, which prints to standard error.
LogHandler set_log_handler(LogHandler handler);

/// Passes one line, without its newline, to the handler.
void log(LogLevel level, std::string_view message);

}  // namespace mezzo
