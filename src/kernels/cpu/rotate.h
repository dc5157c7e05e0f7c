#pragma once

#include "kernels/rotation.h"

namespace mezzo::kernels {

// Writes out, like x.
void rotate(const Rotation& args, float* out);

}  // namespace mezzo::kernels
