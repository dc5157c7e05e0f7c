#include "models/heads/retrieval/contrastive_loss.h"

#include <ATen/ops/arange.h>

#include <limits>

#include "base/describe.h"
#include "base/fail.h"
#include "mezzo/core/autocast.h"
#include "mezzo/core/device.h"
#include "mezzo/nn/cross_entropy.h"
#include "models/heads/retrieval/passage_search.h"

namespace mezzo {
namespace {

void check_answers(const RetrievalBatch& batch, int64_t queries, int64_t passages) {
  const auto is = [](const at::Tensor& x, at::ScalarType type, at::IntArrayRef sizes) {
    return x.defined() && x.scalar_type() == type && x.sizes() == sizes;
  };
  if (!is(batch.positives, at::kLong, {queries})) {
    fail("positives must be an int64 tensor of shape [{}]; got {}", queries,
         describe(batch.positives));
  }
  if (batch.relevant.defined() && !is(batch.relevant, at::kBool, {queries, passages})) {
    fail("relevant must be a bool tensor of shape [{}, {}]; got {}", queries, passages,
         describe(batch.relevant));
  }
}

}  // namespace

Loss contrastive_loss(const RetrievalBatch& batch, const at::Tensor& queries,
                      const at::Tensor& passages, double temperature) {
  check_embeddings(queries, passages);
  check_answers(batch, queries.size(0), passages.size(0));
  // bf16 cannot tell a cosine of 0.999 from 1, and a temperature of 0.01 makes that matter.
  const Autocast wide(Precision::fp32);
  at::Tensor scores = queries.mm(passages.t()) / temperature;  // [queries, passages]
  if (batch.relevant.defined()) {
    const at::Tensor positives = to_device(batch.positives, scores.device());
    const at::Tensor others =
        at::arange(passages.size(0), positives.options()).ne(positives.unsqueeze(1));
    scores = scores.masked_fill(to_device(batch.relevant, scores.device()).logical_and(others),
                                -std::numeric_limits<double>::infinity());
  }
  return cross_entropy(scores, batch.positives);
}

}  // namespace mezzo
