#pragma once

#include <span>

#include "kernels/optimizer_tensors.h"

namespace mezzo::kernels {

// Computes in double, which holds the square of any float. The result does not depend on the number
// of threads.
void adafactor(std::span<const AdafactorTensor> tensors, const AdafactorConstants& constants);

}  // namespace mezzo::kernels
