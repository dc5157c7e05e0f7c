#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

/// What a classifier's outputs mean, and so its loss: Transformers' `problem_type`.
enum class ProblemType : std::uint8_t {
  /// Cross-entropy. Labels are `[records]`, int64, where -100 is ignored.
  single_label,
  /// Binary cross-entropy, with a count of one for each record and class. Labels are
  /// `[records, classes]`, of any real dtype, from 0 to 1.
  multi_label,
  /// The squared error of one output. Labels are `[records]` or `[records, 1]`, of any real dtype,
  /// and finite.
  regression,
};

/// Multi-label labels: `[records, classes]`, fp32, with a 1 at each class of a record's set.
/// Throws InputError for a class that is out of range.
at::Tensor multi_hot(std::span<const std::vector<int64_t>> sets, int64_t classes);

/// For `ClassifierOptions::label_shares`: how many of the sets have each label, over one more than
/// their number, so that no share is 1.
std::map<std::string, double> label_shares(std::span<const std::vector<std::string>> sets);

/// Multi-label predictions: for each row of `[records, classes]`, the classes with a logit above 0.
/// Throws InputError unless `logits` has two axes.
std::vector<std::vector<int64_t>> positive_classes(const at::Tensor& logits);

}  // namespace MEZZO_PUBLIC mezzo
