#pragma once

#include <format>
#include <utility>

#include "mezzo/core/errors.h"

namespace mezzo {

// Throws an InputError with a formatted message.
template <class... Args>
[[noreturn]] void fail(std::format_string<Args...> message, Args&&... args) {
  throw InputError(std::format(message, std::forward<Args>(args)...));
}

}  // namespace mezzo
