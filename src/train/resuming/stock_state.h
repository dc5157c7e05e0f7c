#pragma once

#include <filesystem>

#include "mezzo/amp/optimizer.h"

// The state of one of LibTorch's optimizers, in LibTorch's own format.
namespace mezzo::train {

void save_stock_state(const torch::optim::Optimizer& optimizer, const std::filesystem::path& file);

// Throws InputError if the file is not that of such an optimizer.
void load_stock_state(torch::optim::Optimizer& optimizer, const std::filesystem::path& file);

}  // namespace mezzo::train
