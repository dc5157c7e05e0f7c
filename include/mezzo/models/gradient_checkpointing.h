#pragma once

namespace torch::nn {
class Module;
}  // namespace torch::nn

namespace mezzo {

/// Turns activation checkpointing on or off for every Mezzo encoder and decoder in `model`. A layer
/// then keeps only its input, and runs a second time during backward. The gradients are the same,
/// bit for bit. Throws InputError if `model` holds no such layer.
void set_gradient_checkpointing(torch::nn::Module& model, bool enabled = true);

}  // namespace mezzo
