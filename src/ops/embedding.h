#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <string_view>

namespace mezzo::ops {

// The rows of `table`, [entries, width], at `ids`, [tokens]: a lookup in the fp32 master itself.
// Row `padding_id` gets no gradient. `what` names the ids in errors.
at::Tensor embedding(std::string_view what, const at::Tensor& table, const at::Tensor& ids,
                     int64_t padding_id = -1);

}  // namespace mezzo::ops
