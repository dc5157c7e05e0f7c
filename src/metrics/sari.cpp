// Xu et al. 2016, in two variants that docs/metrics.md compares.
#include <algorithm>
#include <array>

#include "metrics/counts.h"
#include "metrics/words.h"
#include "mezzo/metrics/generation.h"

namespace mezzo::metrics {
namespace {

using Texts = std::vector<std::string>;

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

// A sentence's n-grams of one order.
struct Sentence {
  Ngrams source;
  Ngrams prediction;
  Ngrams references;  // all of them together
  double reference_count = 0;
};

// Calls `visit(sentence, order)` for each sentence and order.
void for_each_sentence(const Texts& sources, const Texts& predictions,
                       const std::vector<Texts>& references, Words (*split)(std::string_view),
                       const auto& visit) {
  require_one_each(sources.size(), "sources", predictions.size());
  require_references(references, predictions.size());
  for (size_t i = 0; i < predictions.size(); ++i) {
    const Words source = split(sources[i]);
    const Words prediction = split(predictions[i]);
    std::vector<Words> wanted(references[i].size());
    std::ranges::transform(references[i], wanted.begin(), split);
    for (size_t order = 1; order <= kMaxNgramOrder; ++order) {
      Sentence sentence{.source = Ngrams(order, source),
                        .prediction = Ngrams(order, prediction),
                        .references = Ngrams(order),
                        .reference_count = static_cast<double>(wanted.size())};
      for (const Words& words : wanted) sentence.references.add(words);
      visit(sentence, order);
    }
  }
}

Words lower_words(std::string_view text) {
  return tokenize_13a(lower_case(text));
}

// evaluate takes an empty text for one empty word.
Words at_least_one_word(std::string_view text) {
  Words words = lower_words(text);
  if (words.empty()) words.emplace_back();
  return words;
}

// Distinct n-grams that are not in the source.
Matches additions(const Sentence& sentence) {
  Matches added;
  for (const auto& [ngram, count] : sentence.references.counts()) {
    if (sentence.source.count(ngram) == 0) ++added.actual;
  }
  for (const auto& [ngram, count] : sentence.prediction.counts()) {
    if (sentence.source.count(ngram) > 0) continue;
    ++added.predicted;
    if (sentence.references.count(ngram) > 0) ++added.correct;
  }
  return added;
}

// What became of the copies of one n-gram of the source, counted once for each reference.
struct Fate {
  Matches kept;
  Matches deleted;
};

Fate fate_of(const std::string& ngram, const Sentence& sentence) {
  const double given = static_cast<double>(sentence.source.count(ngram)) * sentence.reference_count;
  const double kept = std::min(
      given, static_cast<double>(sentence.prediction.count(ngram)) * sentence.reference_count);
  const double wanted = std::min(given, static_cast<double>(sentence.references.count(ngram)));
  return {.kept = {.actual = wanted, .predicted = kept, .correct = std::min(kept, wanted)},
          .deleted = {.actual = given - wanted,
                      .predicted = given - kept,
                      .correct = given - std::max(kept, wanted)}};
}

// The mean of the F1 of adding, the F1 of keeping and the precision of deleting.
double sentence_score(const Sentence& sentence) {
  Share keep_precision;
  Share keep_recall;
  Share delete_precision;
  for (const auto& [ngram, count] : sentence.source.counts()) {
    const auto [kept, deleted] = fate_of(ngram, sentence);
    keep_recall.add(kept.correct, kept.actual);
    if (kept.predicted > 0) keep_precision.add(kept.precision(), 1);
    // Not deleted.correct: each copy in a reference cancels a deletion, even if one was kept.
    const double uncontested = std::max(deleted.predicted - kept.actual, 0.0);
    if (deleted.predicted > 0) delete_precision.add(uncontested / deleted.predicted, 1);
  }
  const Matches added = additions(sentence);
  const double add_f1 = added.actual + added.predicted > 0 ? added.f1() : 1;
  return (add_f1 + f1(keep_precision, keep_recall) + delete_precision.value()) / 3;
}

}  // namespace

double sari(const Texts& sources, const Texts& predictions, const std::vector<Texts>& references) {
  double sum = 0;
  for_each_sentence(sources, predictions, references, at_least_one_word,
                    [&](const Sentence& sentence, size_t) { sum += sentence_score(sentence); });
  if (predictions.empty()) return kUndefined;
  return 100 * sum / static_cast<double>(kMaxNgramOrder * predictions.size());
}

double easse_sari(const Texts& sources, const Texts& predictions,
                  const std::vector<Texts>& references) {
  struct Operations {
    Matches added;
    Matches kept;
    Matches deleted;
  };
  std::array<Operations, kMaxNgramOrder> orders;
  const auto count_operations = [&](const Sentence& sentence, size_t order) {
    Operations& totals = orders[order - 1];
    totals.added += additions(sentence);
    for (const auto& [ngram, count] : sentence.source.counts()) {
      const Fate fate = fate_of(ngram, sentence);
      totals.kept += fate.kept;
      totals.deleted += fate.deleted;
    }
  };
  for_each_sentence(sources, predictions, references, lower_words, count_operations);
  if (predictions.empty()) return kUndefined;
  double sum = 0;
  for (const auto& [added, kept, deleted] : orders) sum += added.f1() + kept.f1() + deleted.f1();
  return 100 * sum / (3 * kMaxNgramOrder);
}

}  // namespace mezzo::metrics
