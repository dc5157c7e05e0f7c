#pragma once

#include <string>

#include "kernels/cpu/product.h"

namespace mezzo::kernels {

// Products by other libraries, for m, n, k > 0 and operands of scale 1.

// fp32 operands, or bf16 ones if onednn_has_bf16(). Only in builds with MEZZO_WITH_ONEDNN.
void onednn_matmul(const Product& product);
bool onednn_has_bf16();
std::string onednn_version();

// fp32 operands.
void eigen_matmul(const Product& product);
std::string eigen_version();

}  // namespace mezzo::kernels
