#pragma once

#include <format>
#include <string_view>

#include "mezzo/core/errors.h"

namespace mezzo {

// Out of line, so that callers do not each compile the formatting machinery.
[[noreturn]] void fail_formatted(std::string_view message, std::format_args args);

// Throws an InputError with a formatted message.
template <class... Args>
[[noreturn]] void fail(std::format_string<const Args&...> message, const Args&... args) {
  fail_formatted(message.get(), std::make_format_args(args...));
}

}  // namespace mezzo
