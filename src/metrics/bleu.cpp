// Papineni et al. 2002, with the smoothing of mteval-v13a.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "metrics/counts.h"
#include "metrics/words.h"
#include "mezzo/metrics/generation.h"

namespace mezzo::metrics {
namespace {

Words words_of(std::string_view text) {
  return tokenize_13a(without_trailing_space(text));
}

// The shorter of two that are as close.
double closest_length(const Words& prediction, const std::vector<Words>& references) {
  const auto closest = std::ranges::min_element(references, {}, [&](const Words& reference) {
    return std::pair(std::abs(std::ssize(reference) - std::ssize(prediction)), reference.size());
  });
  return static_cast<double>(closest->size());
}

// An n-gram is correct at most as often as any one reference has it.
Matches match(const Words& prediction, const std::vector<Words>& references, size_t order) {
  std::vector<Ngrams> wanted;
  wanted.reserve(references.size());
  for (const Words& reference : references) wanted.emplace_back(order, reference);
  const Ngrams predicted(order, prediction);
  Matches matches;
  for (const auto& [ngram, count] : predicted.counts()) {
    int64_t allowed = 0;
    for (const Ngrams& reference : wanted) allowed = std::max(allowed, reference.count(ngram));
    matches.predicted += static_cast<double>(count);
    matches.correct += static_cast<double>(std::min(count, allowed));
  }
  return matches;
}

}  // namespace

double bleu(const std::vector<std::string>& predictions,
            const std::vector<std::vector<std::string>>& references) {
  require_references(references, predictions.size());
  if (predictions.empty()) return kUndefined;
  std::array<Matches, kMaxNgramOrder> orders;
  double reference_length = 0;
  for (size_t i = 0; i < predictions.size(); ++i) {
    const Words prediction = words_of(predictions[i]);
    std::vector<Words> wanted(references[i].size());
    std::ranges::transform(references[i], wanted.begin(), words_of);
    reference_length += closest_length(prediction, wanted);
    for (size_t n = 1; n <= kMaxNgramOrder; ++n) orders[n - 1] += match(prediction, wanted, n);
  }
  if (orders.front().correct == 0 || orders.back().predicted == 0) return 0;

  double log_precisions = 0;
  double stand_in = 1;  // for a count of 0: 1/2, then 1/4, ...
  for (const Matches& matches : orders) {
    if (matches.correct == 0) stand_in /= 2;
    log_precisions += std::log(std::max(matches.correct, stand_in) / matches.predicted);
  }
  const double log_brevity = std::min(0.0, 1 - reference_length / orders.front().predicted);
  return 100 * std::exp(log_brevity + log_precisions / kMaxNgramOrder);
}

}  // namespace mezzo::metrics
