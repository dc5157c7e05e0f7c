#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "base/letter_case.h"

namespace mezzo {

// Data sets give their encoding as Python spells it. Any other name is returned as it is.
inline std::string iconv_name(std::string_view encoding) {
  std::string name = ascii_lower(encoding);
  std::ranges::replace(name, '_', '-');
  if (name == "latin-1") return "ISO-8859-1";
  if (name == "mac-roman") return "MACINTOSH";
  if (name == "utf-8-sig") return "UTF-8";
  if (name.starts_with("utf-") && (name.ends_with("-le") || name.ends_with("-be"))) {
    return name.erase(name.size() - 3, 1);
  }
  return name.starts_with("utf-") || name.starts_with("euc-") ? name : std::string(encoding);
}

}  // namespace mezzo
