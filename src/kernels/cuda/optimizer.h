#pragma once

#include <span>

#include "kernels/cuda/queue.h"
#include "kernels/optimizer_tensors.h"

// Each pass takes every tensor of a model in one launch. The lists are on the host. Results have
// the same bits on every run, so that processes with the same gradients stay alike.
namespace mezzo::kernels::cuda {

// Writes [tensors, 2]: the fields of each one's Magnitude.
void magnitudes(Queue& queue, std::span<const std::span<float>> tensors, double* out);

void adamw(Queue& queue, std::span<const AdamWTensor> tensors, float grad_factor,
           const AdamWConstants& constants);

// Four passes, in fp64.
void adafactor(Queue& queue, std::span<const AdafactorTensor> tensors,
               const AdafactorConstants& constants);

}  // namespace mezzo::kernels::cuda
