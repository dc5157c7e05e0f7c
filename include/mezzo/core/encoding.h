#pragma once

#include <cstdint>
#include <vector>

#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

/// One tokenized text or pair of texts, special tokens included.
struct Encoding {
  std::vector<int32_t> ids;
  std::vector<int32_t> type_ids;  ///< As long as `ids`, or empty for all zeros.
  bool truncated = false;         ///< It lost tokens to a length limit.
};

}  // namespace MEZZO_PUBLIC mezzo
