#pragma once

#include "mezzo/nn/cross_entropy.h"
#include "tasks/labels/classes.h"
#include "tasks/settings/options.h"

namespace mezzo::tasks {

// From label_smoothing_factor and class_weights. The weights get a mean of 1 over the `training`
// labels that the run uses.
CrossEntropyOptions loss_options(const Options& options, const FileLabels& training,
                                 const LabelReading& reading);

}  // namespace mezzo::tasks
