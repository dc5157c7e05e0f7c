#include "models/heads/retrieval/passage_search.h"

#include <c10/core/GradMode.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <span>
#include <vector>

#include "base/describe.h"
#include "base/fail.h"
#include "mezzo/core/autocast.h"
#include "mezzo/models/retrieval_set.h"
#include "mezzo/models/retriever.h"

namespace mezzo {
namespace {

// 4 MB of scores at a time.
constexpr int64_t kSearchQueries = 256;
constexpr int64_t kSearchPassages = 4096;

// Adds the rows from `first_row` on. They come in order, so one that only ties goes behind.
void keep_best_hits(Hits& hits, std::span<const float> scores, int64_t first_row, int64_t k,
                    int64_t left_out) {
  for (int64_t i = 0; i < std::ssize(scores); ++i) {
    if (first_row + i == left_out) continue;
    const float score = scores[i];
    if (!std::isfinite(score)) {
      throw NumericalError(std::format("a score of passage {} is not finite", first_row + i + 1));
    }
    if (std::ssize(hits.rows) == k) {
      if (score <= hits.scores.back()) continue;
      hits.rows.pop_back();
      hits.scores.pop_back();
    }
    const auto place = std::ranges::upper_bound(hits.scores, score, std::ranges::greater());
    hits.rows.insert(hits.rows.begin() + (place - hits.scores.begin()), first_row + i);
    hits.scores.insert(place, score);
  }
}

}  // namespace

void check_embeddings(const at::Tensor& queries, const at::Tensor& passages) {
  const auto is_matrix = [&](const at::Tensor& x) {
    return x.defined() && x.dim() == 2 && x.scalar_type() == queries.scalar_type() &&
           (x.scalar_type() == at::kFloat || x.scalar_type() == at::kDouble);
  };
  if (!is_matrix(queries) || !is_matrix(passages) || queries.size(1) != passages.size(1)) {
    fail("embeddings must be fp32 matrices of one width; got queries: {}, passages: {}",
         describe(queries), describe(passages));
  }
}

std::vector<Hits> search_passages(const at::Tensor& queries, const at::Tensor& passages,
                                  int64_t k) {
  check_embeddings(queries, passages);
  return search_passages(queries, passages, k, std::vector<int64_t>(queries.size(0), -1));
}

std::vector<Hits> search_passages(const at::Tensor& queries, const at::Tensor& passages, int64_t k,
                                  std::span<const int64_t> left_out) {
  check_embeddings(queries, passages);
  if (std::ssize(left_out) != queries.size(0)) {
    fail("left_out must have a row, or -1, for each of the {} queries; got {}", queries.size(0),
         left_out.size());
  }
  if (k < 1) fail("cannot search for the best {} passages: k must be positive", k);
  const c10::NoGradGuard no_grad;
  const Autocast wide(Precision::fp32);

  std::vector<Hits> hits(queries.size(0));
  for (int64_t query = 0; query < queries.size(0); query += kSearchQueries) {
    for (int64_t row = 0; row < passages.size(0); row += kSearchPassages) {
      const at::Tensor scores = queries.slice(0, query, query + kSearchQueries)
                                    .mm(passages.slice(0, row, row + kSearchPassages).t())
                                    .to(at::kCPU, at::kFloat)
                                    .contiguous();
      const std::span<const float> values(scores.const_data_ptr<float>(), scores.numel());
      const int64_t columns = scores.size(1);
      for (int64_t i = 0; i < scores.size(0); ++i) {
        keep_best_hits(hits[query + i], values.subspan(i * columns, columns), row, k,
                       left_out[query + i]);
      }
    }
  }
  return hits;
}

}  // namespace mezzo
