#pragma once

namespace mezzo::cli {

// Comes first in main.
void prepare_signals();

// For a verb whose work is worth more than its messages. Ctrl-C also ends the `tee` that reads
// them.
void outlive_closed_pipes();

}  // namespace mezzo::cli
