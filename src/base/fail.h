#pragma once

#include <format>
#include <string>
#include <string_view>

#include "mezzo/core/errors.h"

// In these formats, `@max_steps` and `@header=true` stand for options, as option_name gives them. A
// value is a word or a field. The arguments are never searched, so users' text stays text.
namespace mezzo {

// Out of line, so that callers do not each compile the formatting machinery.
std::string format_message(std::string_view format, std::format_args args);
[[noreturn]] void fail_formatted(std::string_view format, std::format_args args);

template <class... Args>
std::string message(std::format_string<const Args&...> format, const Args&... args) {
  return format_message(format.get(), std::make_format_args(args...));
}

// Throws an InputError.
template <class... Args>
[[noreturn]] void fail(std::format_string<const Args&...> format, const Args&... args) {
  fail_formatted(format.get(), std::make_format_args(args...));
}

}  // namespace mezzo
