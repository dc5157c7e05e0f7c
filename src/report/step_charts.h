#pragma once

#include "report/html.h"
#include "report/run.h"

namespace mezzo::report {

// Loss, main metric, gradient norm, loss scale, speed and learning rate: those that the run has.
Html step_charts(const Run& run);

}  // namespace mezzo::report
