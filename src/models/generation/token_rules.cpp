#include "models/generation/token_rules.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

namespace mezzo {
namespace {

using TokenSpan = std::span<const int64_t>;

constexpr float kRuledOut = -std::numeric_limits<float>::infinity();

// Whether `tokens` ends in all but the last of `sequence`.
bool leads_up_to(TokenSpan tokens, TokenSpan sequence) {
  const TokenSpan lead = sequence.first(sequence.size() - 1);
  return lead.size() <= tokens.size() && std::ranges::equal(tokens.last(lead.size()), lead);
}

// Transformers does not let the start token begin a sequence that has a bias.
bool is_biased_next(TokenSpan tokens, TokenSpan sequence) {
  return leads_up_to(tokens.subspan(1), sequence);
}

void penalize(TokenSpan tokens, float penalty, std::span<float> scores) {
  if (penalty == 1) return;
  for (const int64_t token : std::set(tokens.begin(), tokens.end())) {
    float& score = scores[token];
    score = score < 0 ? score * penalty : score / penalty;
  }
}

// Rules out each token that would complete an n-gram of `seen`.
void ban_ngrams(TokenSpan seen, TokenSpan tokens, int64_t size, std::span<float> scores) {
  for (int64_t first = 0; size > 0 && first + size <= std::ssize(seen); ++first) {
    const TokenSpan ngram = seen.subspan(first, size);
    if (leads_up_to(tokens, ngram)) scores[ngram.back()] = kRuledOut;
  }
}

void ban(TokenSpan tokens, std::span<float> scores) {
  for (const int64_t token : tokens) scores[token] = kRuledOut;
}

void force(TokenSpan tokens, std::span<float> scores) {
  if (tokens.empty()) return;
  std::ranges::fill(scores, kRuledOut);
  for (const int64_t token : tokens) scores[token] = 0;
}

void favour_ending(TokenSpan end_tokens, double growth, std::span<float> scores) {
  for (const int64_t token : end_tokens) {
    float& score = scores[token];
    if (score != kRuledOut) score += static_cast<float>(std::abs(score) * (growth - 1));
  }
}

}  // namespace

// In Transformers' order.
void apply_rules(const TokenRules& rules, const TextSoFar& text, std::span<float> scores) {
  const int64_t written = std::ssize(text.tokens) - 1;
  for (const auto& [sequence, bias] : rules.sequence_bias) {
    if (is_biased_next(text.tokens, sequence)) scores[sequence.back()] += bias;
  }
  // Transformers gathers this one's scores with a single row of ids, whatever the number of beams.
  if (text.is_best_beam) penalize(text.source, 1 / rules.encoder_repetition_penalty, scores);
  penalize(text.tokens, rules.repetition_penalty, scores);
  ban_ngrams(text.tokens, text.tokens, rules.no_repeat_ngram_size, scores);
  ban_ngrams(text.source, text.tokens, rules.encoder_no_repeat_ngram_size, scores);
  for (const TokenIds& word : rules.bad_words_ids) {
    const bool is_end = word.size() == 1 && std::ranges::count(text.end_tokens, word[0]) > 0;
    if (!is_end && is_biased_next(text.tokens, word)) scores[word.back()] = kRuledOut;
  }
  if (written < rules.min_new_tokens) ban(text.end_tokens, scores);
  if (written == 0) force(rules.forced_bos_token_id, scores);
  if (text.next_is_last) force(rules.forced_eos_token_id, scores);
  if (const auto& decay = rules.exponential_decay_length_penalty; decay && written > decay->start) {
    favour_ending(text.end_tokens, std::pow(decay->factor, written - decay->start), scores);
  }
  ban(rules.suppress_tokens, scores);
  if (written == std::ssize(rules.forced_bos_token_id)) ban(rules.begin_suppress_tokens, scores);
}

}  // namespace mezzo
