#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

#include "models/token_rules.h"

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

// When a search that has `num_beams` finished texts ends: Transformers' `early_stopping`.
enum class Stopping : std::uint8_t {
  at_once,        // true
  when_unlikely,  // false: the best that runs would not make the list as it stands.
  when_hopeless,  // "never": nor at any length.
};

struct SearchSettings {
  int64_t start_token;
  TokenIds end_tokens;
  int64_t max_new_tokens;
  int64_t num_beams;
  double length_penalty;
  Stopping stopping;
  TokenRules rules;
  bool renormalize_logits;  // After the rules.
};

// Transformers' beam search, or its greedy search for one beam. Each source stops on its own, so
// its text does not depend on its batch.
std::vector<std::vector<int32_t>> beam_search(StepDecoder& decoder,
                                              const std::vector<TokenIds>& sources,
                                              const SearchSettings& settings);

}  // namespace mezzo
