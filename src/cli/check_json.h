#pragma once

#include <string>

#include "mezzo/amp/diagnosis.h"

namespace mezzo::cli {

// One line, with its break.
std::string as_json(const PrecisionCheck& result);

}  // namespace mezzo::cli
