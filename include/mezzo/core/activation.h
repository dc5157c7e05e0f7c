#pragma once

#include <cstdint>

#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

/// The nonlinearity of a feed-forward network. `gelu` is the exact form, and `gelu_tanh` the
/// approximation that Transformers calls `gelu_new`.
enum class Activation : std::uint8_t { gelu, gelu_tanh, relu, silu };

}  // namespace MEZZO_PUBLIC mezzo
