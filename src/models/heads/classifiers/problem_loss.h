#pragma once

#include "mezzo/core/loss.h"
#include "mezzo/models/problem_type.h"

namespace mezzo {

// Of logits, [records, classes]. Throws InputError unless the labels are as ProblemType says.
Loss problem_loss(ProblemType problem, const at::Tensor& logits, const at::Tensor& labels);

}  // namespace mezzo
