#pragma once

#include "report/html.h"
#include "report/run.h"

namespace mezzo::report {

// Each class's scores, the worst first, and the matrix or, for many classes, its largest mistakes.
Html class_tables(const Confusion& confusion);

}  // namespace mezzo::report
