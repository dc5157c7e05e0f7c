#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mezzo {

// The items, if `text` is a list of strings as JSON, Python or NumPy writes it: ["a", "b"],
// ['a', 'b'] or ['a' 'b']. That is how a list ends up in a cell of CSV.
// It stops at the first item past the limit on a record's values.
std::optional<std::vector<std::string>> parse_written_list(std::string_view text);

}  // namespace mezzo
