#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

#include "mezzo/models/seq2seq.h"

namespace mezzo {

// Who goes on to the next token. Indices are among those that went on to the last one.
struct Survivors {
  std::vector<int64_t> sources;
  std::vector<int64_t> counts;      // How many hypotheses each of them has.
  std::vector<int64_t> hypotheses;  // The one that each continues, source by source.
};

// A model that is part of the way through writing. It starts with one hypothesis for each source.
class StepDecoder {
 public:
  virtual ~StepDecoder() = default;

  // Extends each hypothesis by its token. Returns [hypotheses, vocabulary].
  virtual at::Tensor next_logits(const std::vector<int64_t>& tokens) = 0;
  virtual void keep(const Survivors& survivors) = 0;
};

struct BoundaryTokens {
  int64_t start;
  std::vector<int64_t> ends;
};

// Transformers' beam search with `early_stopping=False`, which for one beam is greedy search. Each
// source stops on its own, so its text does not depend on its batch.
std::vector<std::vector<int32_t>> beam_search(StepDecoder& decoder, int64_t sources,
                                              const BoundaryTokens& boundaries,
                                              const GenerationOptions& options);

}  // namespace mezzo
