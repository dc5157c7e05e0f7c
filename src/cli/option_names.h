#pragma once

namespace mezzo::cli {

// Makes the library's messages name each option by its flag.
void name_options_as_flags();

}  // namespace mezzo::cli
