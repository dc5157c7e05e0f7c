#pragma once

#include "kernels/cpu/product.h"

namespace mezzo::kernels {

// Whether a has too few rows to pay for transposing b into panels, as when text is written a token
// at a time.
bool is_thin(const Product& product);

// Such a product, as dot products that read b where it lies.
void thin_matmul(const Product& product);

}  // namespace mezzo::kernels
