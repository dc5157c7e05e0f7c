#pragma once

#include <string>
#include <string_view>

namespace mezzo {

// One line that a terminal shows as text. Control codes and bytes that are not UTF-8 become escapes
// such as \x1b, and the user and password of a URL become ***. A second call changes nothing.
std::string safe_to_print(std::string_view text);

}  // namespace mezzo
