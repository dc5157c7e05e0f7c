#pragma once

#include "tasks/settings/options.h"

namespace mezzo::tasks {

// Gives `options` a file for each split that it wants of a data set, which may be downloaded, and
// the queries and the corpus that go with BEIR's qrels. A second call changes nothing.
void find_data(Options& options);

}  // namespace mezzo::tasks
