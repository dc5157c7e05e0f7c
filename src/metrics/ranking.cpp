#include "mezzo/metrics/ranking.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "metrics/counts.h"

namespace mezzo::metrics {
namespace {

using Gains = std::map<int64_t, double>;  // by id

// Those above 0. An id that is listed twice has the larger gain.
Gains gains_of(const Ranking& query) {
  if (!query.gains.empty() && query.gains.size() != query.relevant.size()) {
    fail("cannot score a ranking with {} gains for {} relevant ids", query.gains.size(),
         query.relevant.size());
  }
  Gains gains;
  for (size_t i = 0; i < query.relevant.size(); ++i) {
    const int64_t id = query.relevant[i];
    const double gain = query.gains.empty() ? 1 : query.gains[i];
    if (!std::isfinite(gain)) fail("cannot score a ranking: the gain of id {} is not finite", id);
    if (gain > 0) gains[id] = std::max(gains[id], gain);
  }
  return gains;
}

double discounted(double gain, size_t rank) {
  return gain / std::log2(static_cast<double>(rank) + 1);
}

double ideal_dcg(const Gains& gains, size_t k) {
  std::vector<double> best;
  for (const auto& [id, gain] : gains) best.push_back(gain);
  std::ranges::sort(best, std::greater());
  double dcg = 0;
  for (size_t rank = 1; rank <= std::min(k, best.size()); ++rank) {
    dcg += discounted(best[rank - 1], rank);
  }
  return dcg;
}

RankingScores score_query(const std::vector<int64_t>& ranked, const Gains& gains, size_t k) {
  Gains unfound = gains;
  double dcg = 0;
  double reciprocal_rank = 0;
  for (size_t rank = 1; rank <= std::min(k, ranked.size()); ++rank) {
    const auto hit = unfound.extract(ranked[rank - 1]);
    if (!hit) continue;
    dcg += discounted(hit.mapped(), rank);
    reciprocal_rank = std::max(reciprocal_rank, 1 / static_cast<double>(rank));
  }
  const auto found = static_cast<double>(gains.size() - unfound.size());
  return {.ndcg = dcg / ideal_dcg(gains, k),
          .mrr = reciprocal_rank,
          .recall = found / static_cast<double>(gains.size())};
}

}  // namespace

RankingScores ranking(const std::vector<Ranking>& queries, int64_t k) {
  if (k < 1) fail("cannot score the first {} ids of a ranking: k must be positive", k);
  RankingScores sum;
  double scored = 0;
  for (const Ranking& query : queries) {
    const Gains gains = gains_of(query);
    if (gains.empty()) continue;
    const RankingScores scores = score_query(query.ranked, gains, k);
    sum.ndcg += scores.ndcg;
    sum.mrr += scores.mrr;
    sum.recall += scores.recall;
    ++scored;
  }
  if (scored == 0) return {kUndefined, kUndefined, kUndefined};
  return {.ndcg = sum.ndcg / scored, .mrr = sum.mrr / scored, .recall = sum.recall / scored};
}

}  // namespace mezzo::metrics
