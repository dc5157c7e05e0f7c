#pragma once

#include "report/html.h"
#include "report/run.h"

namespace mezzo::report {

// Each layer's outputs and gradients against fp16's range. Empty if the run has no survey.
Html layer_picture(const Run& run);

}  // namespace mezzo::report
