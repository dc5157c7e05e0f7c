#include "mezzo/nn/attention_mask.h"

#include "base/describe.h"
#include "base/fail.h"
#include "core/scaled.h"
#include "ops/additive_mask.h"

namespace mezzo {
namespace {

// [sequences or 1, heads or 1, queries or 1, keys]
at::Tensor with_score_axes(const at::Tensor& x) {
  if (!x.defined() || (x.dim() != 2 && x.dim() != 4)) {
    fail("AttentionMask: expected [sequences, keys] or [sequences, heads, queries, keys]; got {}",
         describe(x));
  }
  return x.dim() == 2 ? x.unsqueeze(1).unsqueeze(1) : x;
}

at::Tensor as_flags(const at::Tensor& mask) {
  const at::Tensor x = with_score_axes(mask);
  // An additive mask read as flags would be inverted.
  if (x.scalar_type() != at::kBool && (x.ne(0) & x.ne(1)).any().item<bool>()) {
    fail(
        "AttentionMask: the mask has values other than 0 and 1; if they are to be added to the "
        "scores, use AttentionMask::additive");
  }
  return x.ne(0).contiguous();
}

at::Tensor as_scores(const at::Tensor& scores) {
  const at::Tensor x = with_score_axes(scores);
  if (x.scalar_type() == at::kBool || x.scalar_type() == at::kByte) {
    fail(
        "AttentionMask: cannot add {} to the scores; for flags use AttentionMask::keep or "
        "AttentionMask::ignore",
        describe(scores));
  }
  return x;
}

[[noreturn]] void refuse_second_bias() {
  fail(
      "AttentionMask: a bias by distance cannot be joined with another bias, or with an additive "
      "mask. Give the mask to AttentionMask::keep");
}

}  // namespace

AttentionMask AttentionMask::keep(const at::Tensor& mask) {
  AttentionMask result;
  result.keep_ = as_flags(mask);
  return result;
}

AttentionMask AttentionMask::ignore(const at::Tensor& mask) {
  return keep(as_flags(mask).logical_not());
}

AttentionMask AttentionMask::additive(const at::Tensor& mask) {
  return AttentionMask().with_bias(mask);
}

AttentionMask AttentionMask::with_bias(const at::Tensor& bias) const {
  if (bias_.defined() && bias_.dim() == 2) refuse_second_bias();
  const at::Tensor scores = as_scores(bias);
  for (int64_t axis = 0; keep_.defined() && axis < scores.dim(); ++axis) {
    if (keep_.size(axis) == scores.size(axis) || keep_.size(axis) == 1 || scores.size(axis) == 1)
      continue;
    fail("a bias of {} does not broadcast with a mask of {}", describe(scores), describe(keep_));
  }
  const auto [kept, rest] = ops::split_additive(scores);

  AttentionMask result = *this;
  result.keep_ = (keep_.defined() ? keep_ & kept : kept).contiguous();
  result.bias_ = (bias_.defined() ? bias_ + rest : rest).contiguous();
  return result;
}

AttentionMask AttentionMask::with_distance_bias(const at::Tensor& bias) const {
  if (bias_.defined()) refuse_second_bias();
  if (!bias.defined() || bias.dim() != 2 || bias.size(1) % 2 == 0 || !bias.is_floating_point()) {
    fail("AttentionMask: a bias by distance must be floating and [heads, 2 n - 1]; got {}",
         describe(bias));
  }
  AttentionMask result = *this;
  // A filler such as finfo.min would set the exponent of the whole bias.
  constexpr double kFiller = -1e9;
  const at::Tensor wide = bias.to(wide_type(bias.scalar_type()));
  result.bias_ = wide.masked_fill(wide.le(kFiller), ops::kMaskedScore).contiguous();
  return result;
}

AttentionMask AttentionMask::with_relative_terms(RelativeTerms terms) const {
  AttentionMask result = *this;
  result.relative_ = std::move(terms);
  return result;
}

}  // namespace mezzo
