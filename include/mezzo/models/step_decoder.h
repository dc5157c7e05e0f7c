#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

/// Who goes on to the next token. Indices are among those that went on to the last one.
struct Survivors {
  std::vector<int64_t> sources;
  std::vector<int64_t> counts;      ///< How many hypotheses each of them has.
  std::vector<int64_t> hypotheses;  ///< The one that each continues, source by source.
};

/// A `Seq2Seq` that is part of the way through writing, as the search sees it. It starts with one
/// hypothesis for each source.
class StepDecoder {
 public:
  virtual ~StepDecoder() = default;

  /// Extends each hypothesis by its token. Returns `[hypotheses, vocabulary]`.
  virtual at::Tensor next_logits(const std::vector<int64_t>& tokens) = 0;

  virtual void keep(const Survivors& survivors) = 0;
};

}  // namespace MEZZO_PUBLIC mezzo
