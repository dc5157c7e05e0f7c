#pragma once

#include <torch/nn/module.h>

#include <filesystem>

#include "tasks/settings/options.h"

namespace mezzo::tasks {

// Gives a model that is about to be trained the adapter that the options ask for. One that came
// with an adapter goes on with it, and options that contradict that are an InputError.
void settle_adapter(const Options& options, torch::nn::Module& model);

// Throws InputError if the run would save an adapter over its base.
void protect_base(const Options& options, const std::filesystem::path& output_dir);

}  // namespace mezzo::tasks
