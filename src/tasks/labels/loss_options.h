#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "mezzo/nn/cross_entropy.h"
#include "tasks/settings/options.h"

namespace mezzo::tasks {

// From label_smoothing_factor and class_weights. `labels` are the training file's, with any that
// are ignored; the weights get a mean of 1 over them.
CrossEntropyOptions loss_options(const Options& options, const std::vector<std::string>& classes,
                                 std::span<const int64_t> labels);

}  // namespace mezzo::tasks
