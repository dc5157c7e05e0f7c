#pragma once

#include <string>
#include <vector>

#include "mezzo/core/export.h"

/// All take plain UTF-8 text, and for each prediction a list of one or more references. They give
/// NaN for no predictions, and throw InputError if the lengths differ or a list is empty.
namespace mezzo {
namespace MEZZO_PUBLIC metrics {

/// Corpus BLEU from 0 to 100, as sacreBLEU's default: cased, 13a tokens, exponential smoothing.
double bleu(const std::vector<std::string>& predictions,
            const std::vector<std::vector<std::string>>& references);

/// SARI from 0 to 100, as Hugging Face's `evaluate` has it: the mean over the sentences, on
/// lower-cased 13a tokens. It rewards the n-grams that are rightly added, kept and deleted.
double sari(const std::vector<std::string>& sources, const std::vector<std::string>& predictions,
            const std::vector<std::vector<std::string>>& references);

/// SARI as EASSE's `corpus_sari` has it, from counts over the whole corpus. Unlike `sari`, it gives
/// no credit for deleting nothing, so it is far lower for a copy of the source.
double easse_sari(const std::vector<std::string>& sources,
                  const std::vector<std::string>& predictions,
                  const std::vector<std::vector<std::string>>& references);

}  // namespace MEZZO_PUBLIC metrics
}  // namespace mezzo
