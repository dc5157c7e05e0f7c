// Xu et al. 2016, in the variant of Hugging Face's evaluate. docs/metrics.md compares the variants.
#include <algorithm>

#include "metrics/counts.h"
#include "metrics/words.h"
#include "mezzo/metrics/generation.h"

namespace mezzo::metrics {
namespace {

// A ratio of sums. With nothing to get right or wrong it is 1.
class Share {
 public:
  void add(double part, double whole) {
    part_ += part;
    whole_ += whole;
  }
  double value() const { return whole_ > 0 ? part_ / whole_ : 1; }

 private:
  double part_ = 0;
  double whole_ = 0;
};

double f1(const Share& precision, const Share& recall) {
  const double sum = precision.value() + recall.value();
  return sum > 0 ? 2 * precision.value() * recall.value() / sum : 0;
}

// evaluate takes an empty text for one empty word.
Words words_of(std::string_view text) {
  Words words = tokenize_13a(lower_case(text));
  if (words.empty()) words.emplace_back();
  return words;
}

// The share of the n-grams that `side` adds to the source which `other` has too.
Share shared_additions(const Ngrams& source, const Ngrams& side, const Ngrams& other) {
  Share share;
  for (const auto& [ngram, count] : side.counts()) {
    if (source.count(ngram) == 0) share.add(other.count(ngram) > 0 ? 1 : 0, 1);
  }
  return share;
}

// The mean of the F1 of adding, the F1 of keeping and the precision of deleting.
double score_order(const Words& source_words, const Words& prediction_words,
                   const std::vector<Words>& reference_words, size_t order) {
  const Ngrams source(order, source_words);
  const Ngrams prediction(order, prediction_words);
  Ngrams references(order);
  for (const Words& words : reference_words) references.add(words);

  Share keep_precision;
  Share keep_recall;
  Share delete_precision;
  for (const auto& [ngram, count] : source.counts()) {
    // Its mean count in a reference.
    const double wanted =
        static_cast<double>(references.count(ngram)) / static_cast<double>(reference_words.size());
    const auto given = static_cast<double>(count);
    const double kept = std::min(given, static_cast<double>(prediction.count(ngram)));
    const double deleted = given - kept;
    keep_recall.add(std::min(kept, wanted), std::min(given, wanted));
    if (kept > 0) keep_precision.add(std::min(kept, wanted) / kept, 1);
    if (deleted > 0) delete_precision.add(std::max(deleted - wanted, 0.0) / deleted, 1);
  }
  const double add_f1 = f1(shared_additions(source, prediction, references),
                           shared_additions(source, references, prediction));
  return (add_f1 + f1(keep_precision, keep_recall) + delete_precision.value()) / 3;
}

}  // namespace

double sari(const std::vector<std::string>& sources, const std::vector<std::string>& predictions,
            const std::vector<std::vector<std::string>>& references) {
  require_one_each(sources.size(), "sources", predictions.size());
  require_references(references, predictions.size());
  if (predictions.empty()) return kUndefined;
  double sum = 0;
  for (size_t i = 0; i < predictions.size(); ++i) {
    const Words source = words_of(sources[i]);
    const Words prediction = words_of(predictions[i]);
    std::vector<Words> wanted(references[i].size());
    std::ranges::transform(references[i], wanted.begin(), words_of);
    for (size_t n = 1; n <= kMaxNgramOrder; ++n) sum += score_order(source, prediction, wanted, n);
  }
  return 100 * sum / static_cast<double>(kMaxNgramOrder * predictions.size());
}

}  // namespace mezzo::metrics
