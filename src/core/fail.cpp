#include "core/fail.h"

namespace mezzo {

void fail_formatted(std::string_view message, std::format_args args) {
  throw InputError(std::vformat(message, args));
}

}  // namespace mezzo
