#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

enum class LogLevel : std::uint8_t { info, warning };

/// A message is one line, without its line break.
using LogHandler = std::function<void(LogLevel, std::string_view message)>;

/// Sends Mezzo's messages to `handler` and returns the previous one. An empty handler restores the
/// default, which prints to standard error.
LogHandler set_log_handler(LogHandler handler);

/// Passes a message to the handler. Control codes and bytes that are not UTF-8 become escapes such
/// as `\x1b`, and the user and password of a URL become `***`.
void log(LogLevel level, std::string_view message);

/// How a message should name an option, with its `value` unless that is empty. Options go by the
/// names of Transformers' arguments, such as `learning_rate`. A value may be a format's `{}`.
using OptionNaming = std::function<std::string(std::string_view option, std::string_view value)>;

/// For a program whose users set options in a way of its own, such as by flags. An empty function
/// restores the default, which names the C++ member: `optimizer.lr=0.1`.
void set_option_naming(OptionNaming naming);

/// What the current naming gives.
std::string option_name(std::string_view option, std::string_view value = {});

}  // namespace MEZZO_PUBLIC mezzo
