#pragma once

#include "kernels/cpu/product.h"

namespace mezzo::kernels {

// A block of integers has the precision of its largest value. That is too little if the large terms
// of one operand meet only small ones of the other, as a huge channel does that the weights undo.
// So this holds if, for fp16 operands, some term's largest values in a and in b have a product
// within a factor of 16 of that of the two operands' largest values.
bool has_balanced_terms(const Product& product);

}  // namespace mezzo::kernels
