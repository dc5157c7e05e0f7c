#pragma once

#include <cstdint>

namespace mezzo {

/// `gelu` is the exact form; `gelu_tanh` is the approximation that Transformers calls `gelu_new`.
enum class Activation : std::uint8_t { gelu, gelu_tanh, relu, silu };

}  // namespace mezzo
