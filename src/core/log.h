#pragma once

#include <string_view>

#include "mezzo/core/log.h"

namespace mezzo {

// Passes one line, without its newline, to the handler.
void log(LogLevel level, std::string_view message);

}  // namespace mezzo
