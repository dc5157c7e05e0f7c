#include "mezzo/metrics/classification.h"

#include <cmath>
#include <map>
#include <set>
#include <span>

#include "metrics/counts.h"

namespace mezzo::metrics {
namespace {

// A row with no label gets the label `num_labels`.
std::set<int64_t> label_set(const std::vector<int64_t>& labels, int64_t num_labels) {
  if (labels.empty()) return {num_labels};
  for (const int64_t label : labels) {
    if (label < 0 || label >= num_labels) {
      fail("cannot score label {}: labels are numbered from 0 to {}", label, num_labels - 1);
    }
  }
  return {labels.begin(), labels.end()};
}

double micro_f1(std::span<const Matches> labels) {
  Matches all;
  for (const Matches& label : labels) all += label;
  return all.f1();
}

double macro_f1(std::span<const Matches> labels) {
  double sum = 0;
  for (const Matches& label : labels) sum += label.f1();
  return sum / static_cast<double>(labels.size());
}

}  // namespace

ClassificationScores classification(const std::vector<int64_t>& actual,
                                    const std::vector<int64_t>& predicted) {
  require_one_each(actual.size(), "labels", predicted.size());
  if (actual.empty()) return {kUndefined, kUndefined, kUndefined};
  std::map<int64_t, Matches> classes;
  for (size_t row = 0; row < actual.size(); ++row) {
    ++classes[actual[row]].actual;
    ++classes[predicted[row]].predicted;
    if (actual[row] == predicted[row]) ++classes[actual[row]].correct;
  }

  const auto rows = static_cast<double>(actual.size());
  double correct = 0;
  double f1_sum = 0;
  // Matthews' is Pearson's correlation of the one-hot rows; each term is times rows^2.
  double covariance = 0;
  double actual_variance = rows * rows;
  double predicted_variance = rows * rows;
  for (const auto& [label, counts] : classes) {
    correct += counts.correct;
    f1_sum += counts.f1();
    covariance += counts.correct * rows - counts.actual * counts.predicted;
    actual_variance -= counts.actual * counts.actual;
    predicted_variance -= counts.predicted * counts.predicted;
  }
  const double variances = actual_variance * predicted_variance;
  return {.accuracy = correct / rows,
          .macro_f1 = f1_sum / static_cast<double>(classes.size()),
          .matthews = variances > 0 ? covariance / std::sqrt(variances) : 0};
}

MultiLabelScores multi_label(const std::vector<std::vector<int64_t>>& actual,
                             const std::vector<std::vector<int64_t>>& predicted,
                             int64_t num_labels) {
  require_one_each(actual.size(), "sets of labels", predicted.size());
  if (num_labels < 1) fail("cannot score with num_labels {}: it must be positive", num_labels);
  if (actual.empty()) return {kUndefined, kUndefined, kUndefined, kUndefined};
  std::vector<Matches> with_none(num_labels + 1);
  for (size_t row = 0; row < actual.size(); ++row) {
    const std::set<int64_t> wanted = label_set(actual[row], num_labels);
    for (const int64_t label : wanted) ++with_none[label].actual;
    for (const int64_t label : label_set(predicted[row], num_labels)) {
      ++with_none[label].predicted;
      if (wanted.contains(label)) ++with_none[label].correct;
    }
  }
  const std::span labels = std::span(with_none).first(num_labels);
  return {.micro_f1 = micro_f1(labels),
          .macro_f1 = macro_f1(labels),
          .lexglue_micro_f1 = micro_f1(with_none),
          .lexglue_macro_f1 = macro_f1(with_none)};
}

}  // namespace mezzo::metrics
