#pragma once

#include <torch/nn/module.h>

#include <cstdint>
#include <functional>
#include <memory>

#include "mezzo/core/batch.h"
#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

/// From a batch to `[sequences, width]`.
using EmbedFunction = std::function<at::Tensor(const Batch&)>;

/// `embed(batch)` with gradient caching (Gao et al., 2021): it runs `chunk_size` sequences at a
/// time and keeps no activations, and backward runs each chunk again with the same dropout. So
/// `embed` must own all that it reads. `module` holds its parameters, whose `grad()` backward adds
/// to.
///
/// Throws InputError unless `chunk_size` is positive, and from backward if the module has changed
/// its mode or only some gradients are asked for.
at::Tensor embed_in_chunks(const std::shared_ptr<torch::nn::Module>& module,
                           const EmbedFunction& embed, const Batch& batch, int64_t chunk_size);

}  // namespace MEZZO_PUBLIC mezzo
