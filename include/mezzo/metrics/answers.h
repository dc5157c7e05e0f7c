#pragma once

#include <string>
#include <vector>

#include "mezzo/core/export.h"

namespace mezzo {
namespace MEZZO_PUBLIC metrics {

/// SQuAD's scores, from 0 to 100. They ignore letter case, ASCII punctuation and English articles.
/// NaN for no questions.
struct AnswerScores {
  double exact_match = 0;
  double f1 = 0;  ///< Of the words.
};

/// A prediction is scored against the accepted answer that suits it best. A question with none is
/// answered rightly by an empty text. Throws InputError if the lengths differ.
AnswerScores answers(const std::vector<std::vector<std::string>>& accepted,
                     const std::vector<std::string>& predicted);

}  // namespace MEZZO_PUBLIC metrics
}  // namespace mezzo
