#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

namespace mezzo {

using TokenIds = std::vector<int64_t>;

// How a generation_config.json changes the scores of the next token: Transformers' logits
// processors, under the names of their keys.
struct TokenRules {
  struct Decay {
    int64_t start;  // In tokens written.
    double factor;

    bool operator==(const Decay&) const = default;
  };

  std::map<TokenIds, float> sequence_bias;
  float encoder_repetition_penalty = 1;
  float repetition_penalty = 1;
  int64_t no_repeat_ngram_size = 0;
  int64_t encoder_no_repeat_ngram_size = 0;
  std::vector<TokenIds> bad_words_ids;
  int64_t min_new_tokens = 0;
  TokenIds forced_bos_token_id;
  TokenIds forced_eos_token_id;
  std::optional<Decay> exponential_decay_length_penalty;
  TokenIds suppress_tokens;
  TokenIds begin_suppress_tokens;

  bool operator==(const TokenRules&) const = default;
};

// Where one hypothesis stands.
struct TextSoFar {
  std::span<const int64_t> source;
  std::span<const int64_t> tokens;  // The start token, then those written.
  std::span<const int64_t> end_tokens;
  bool next_is_last;
  bool is_best_beam;
};

// `scores` has one for each token of the vocabulary. A token that is ruled out gets -infinity.
void apply_rules(const TokenRules& rules, const TextSoFar& text, std::span<float> scores);

}  // namespace mezzo
