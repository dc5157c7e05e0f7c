#pragma once

#include <cstdint>
#include <vector>

#include "mezzo/core/export.h"

namespace mezzo {
namespace MEZZO_PUBLIC metrics {

/// As scikit-learn defines them. All are NaN for no rows.
struct ClassificationScores {
  double accuracy = 0;
  double macro_f1 = 0;  ///< The mean over the classes that occur, as a label or as a prediction.
  double matthews = 0;  ///< 0 if all labels, or all predictions, are the same.
};

/// One class a row, under any numbering. Throws InputError if the lengths differ.
ClassificationScores classification(const std::vector<int64_t>& actual,
                                    const std::vector<int64_t>& predicted);

/// As scikit-learn defines them on indicator matrices. All are NaN for no rows.
struct MultiLabelScores {
  double micro_f1 = 0;
  double macro_f1 = 0;          ///< The mean over all labels; one that never occurs scores 0.
  double lexglue_micro_f1 = 0;  ///< With one more label, which stands for a row's having none.
  double lexglue_macro_f1 = 0;  ///< Likewise.
};

/// A possibly empty set of labels a row, each from 0 to `num_labels - 1`.
/// Throws InputError for any other label, or if the lengths differ.
MultiLabelScores multi_label(const std::vector<std::vector<int64_t>>& actual,
                             const std::vector<std::vector<int64_t>>& predicted,
                             int64_t num_labels);

}  // namespace MEZZO_PUBLIC metrics
}  // namespace mezzo
