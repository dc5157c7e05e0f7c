#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

#include "mezzo/models/step_decoder.h"
#include "models/generation/token_rules.h"

namespace mezzo {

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
