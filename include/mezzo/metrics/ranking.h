#pragma once

#include <cstdint>
#include <vector>

#include "mezzo/core/export.h"

namespace mezzo {
namespace MEZZO_PUBLIC metrics {

/// One query's result. An id that is listed twice counts once.
struct Ranking {
  std::vector<int64_t> ranked;    ///< The ids found, best first.
  std::vector<int64_t> relevant;  ///< All the ids that should be found.
  std::vector<double> gains{};    ///< One for each of `relevant`, or none: then all are 1.
};

/// Means over the queries that have a relevant id with a gain above 0. NaN if there is none.
struct RankingScores {
  double ndcg = 0;    ///< With linear gains, discounted by log2(rank + 1), as in trec_eval.
  double mrr = 0;     ///< One over the rank of the first relevant id, or 0.
  double recall = 0;  ///< The share of the relevant ids that was found.
};

/// Scores the first `k` ids of each ranking.
/// Throws InputError if `k` is not positive, or unless the gains are finite and match their ids.
RankingScores ranking(const std::vector<Ranking>& queries, int64_t k);

}  // namespace MEZZO_PUBLIC metrics
}  // namespace mezzo
