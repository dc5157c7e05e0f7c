#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <memory>

#include "mezzo/core/batch.h"
#include "mezzo/models/encoder.h"

namespace mezzo {

// [sequences, width], from the encoder's parameters alone.
using EmbedFunction = std::function<at::Tensor(Encoder&, const Batch&)>;

// `embed` of the batch, run on `chunk_size` sequences at a time and keeping no activations. Its
// backward pass runs each chunk again and backpropagates that chunk's rows of the gradient, so a
// loss scale or a weight on the loss needs no handling here.
at::Tensor embed_in_chunks(const std::shared_ptr<Encoder>& encoder, const EmbedFunction& embed,
                           const Batch& batch, int64_t chunk_size);

}  // namespace mezzo
