#include "mezzo/nn/attention_mask.h"

#include <string_view>

#include "core/describe.h"
#include "core/fail.h"
#include "core/scaled.h"

namespace mezzo {
namespace {

constexpr double kMaskedScore = -1e4;

// [sequences or 1, heads or 1, queries or 1, keys]
at::Tensor with_score_axes(std::string_view function, const at::Tensor& x) {
  if (!x.defined() || (x.dim() != 2 && x.dim() != 4)) {
    fail(
        "AttentionMask::{}: expected [sequences, keys] or [sequences, heads, queries, keys]; got "
        "{}",
        function, describe(x));
  }
  return x.dim() == 2 ? x.unsqueeze(1).unsqueeze(1) : x;
}

at::Tensor as_flags(std::string_view function, const at::Tensor& mask) {
  const at::Tensor x = with_score_axes(function, mask);
  // An additive mask read as flags would be inverted.
  if (x.scalar_type() != at::kBool && (x.ne(0) & x.ne(1)).any().item<bool>()) {
    fail(
        "AttentionMask::{}: the mask has values other than 0 and 1; if they are to be added to the "
        "scores, use AttentionMask::additive",
        function);
  }
  return x.ne(0).contiguous();
}

at::Tensor as_scores(std::string_view function, const at::Tensor& scores) {
  const at::Tensor x = with_score_axes(function, scores);
  if (x.scalar_type() == at::kBool || x.scalar_type() == at::kByte) {
    fail(
        "AttentionMask::{}: got {}, which looks like flags; use AttentionMask::keep or "
        "AttentionMask::ignore",
        function, describe(scores));
  }
  return x.to(wide_type(x.scalar_type())).contiguous();
}

}  // namespace

AttentionMask AttentionMask::keep(const at::Tensor& mask) {
  AttentionMask result;
  result.keep_ = as_flags("keep", mask);
  return result;
}

AttentionMask AttentionMask::ignore(const at::Tensor& mask) {
  return keep(as_flags("ignore", mask).logical_not());
}

AttentionMask AttentionMask::additive(const at::Tensor& mask) {
  const at::Tensor scores = as_scores("additive", mask);
  // bf16 has no -1e4: a mask that was filled with it holds -9984.
  const double limit = mask.scalar_type() == at::kBFloat16
                           ? static_cast<float>(at::BFloat16(kMaskedScore))
                           : kMaskedScore;
  const at::Tensor masked = scores.le(limit);
  return keep(masked.logical_not()).with_bias(scores.masked_fill(masked, 0));
}

AttentionMask AttentionMask::with_bias(const at::Tensor& bias) const {
  AttentionMask result = *this;
  const at::Tensor scores = as_scores("with_bias", bias);
  result.bias_ = bias_.defined() ? (bias_ + scores).contiguous() : scores;
  return result;
}

}  // namespace mezzo
