#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "mezzo/core/export.h"
#include "mezzo/models/problem_type.h"

namespace MEZZO_PUBLIC mezzo {

/// The head of a `SequenceClassifier`, `HierarchicalClassifier` or `TokenClassifier`. Without
/// `num_labels` or `labels`, the classes are the checkpoint's, or two. Regression has one.
///
/// A classifier throws InputError if `num_labels` and `labels` disagree, if a name repeats, if the
/// number of classes does not suit `problem_type`, or if a share is for no class or out of range.
struct ClassifierOptions {
  int64_t num_labels = 0;
  /// Class names. If a checkpoint names the same ones in another order, its order is kept, so that
  /// its trained head stays right: read the numbering from the model's `labels()`.
  std::vector<std::string> labels;
  /// Makes a checkpoint without a head trained for `problem_type` an error, as inference should.
  bool require_head = false;
  ProblemType problem_type = ProblemType::single_label;
  /// For `multi_label`, by class name: the share of the records that have it, between 0 and 1. A
  /// fresh head then starts at those odds. From even odds, rare labels can stall a run for epochs.
  std::map<std::string, double> label_shares;
  /// Numbers the classes as `labels` lists them, whatever the checkpoint's order. Each class keeps
  /// its trained row.
  bool keep_order = false;
  /// Starts the head fresh, even if the checkpoint's suits. Not with `require_head`.
  bool new_head = false;
};

}  // namespace MEZZO_PUBLIC mezzo
