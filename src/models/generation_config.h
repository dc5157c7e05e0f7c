#pragma once

#include "models/checkpoint.h"

namespace mezzo {

// Names the checkpoint's settings that would make Transformers write other text than
// GenerationOptions alone do.
void warn_of_generation_settings(const Checkpoint& checkpoint);

}  // namespace mezzo
