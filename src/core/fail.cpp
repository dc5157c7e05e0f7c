#include "core/fail.h"

#include "core/log.h"

namespace mezzo {

void fail_formatted(std::string_view message, std::format_args args) {
  throw InputError(safe_to_print(std::vformat(message, args)));
}

}  // namespace mezzo
