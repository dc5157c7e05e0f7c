#include "ops/attention.h"

#include <string_view>
#include <utility>

#include "core/compute_scope.h"
#include "core/describe.h"
#include "core/fail.h"
#include "ops/arguments.h"
#include "ops/autograd.h"
#include "ops/primitives.h"

namespace mezzo::ops {
namespace {

void check_score_term(std::string_view what, const at::Tensor& term,
                      const AttentionLayout& layout) {
  const int64_t sequences = layout.queries.sequences();
  const bool fits = term.dim() == 4 && (term.size(0) == 1 || term.size(0) == sequences) &&
                    (term.size(1) == 1 || term.size(1) == layout.heads) &&
                    (term.size(2) == 1 || term.size(2) >= layout.queries.max_length()) &&
                    term.size(3) >= layout.keys.max_length();
  if (!fits) {
    fail(
        "attention: the {} must be [{} or 1, {} or 1, at least {} or 1, at least {}], for "
        "sequences, heads, queries and keys; got {}",
        what, sequences, layout.heads, layout.queries.max_length(), layout.keys.max_length(),
        describe(term.sizes()));
  }
}

}  // namespace

at::Tensor attention(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v,
                     const Packing& queries, const Packing& keys,
                     const AttentionSettings& settings) {
  if (queries.sequences() != keys.sequences() || queries.sequences() == 0) {
    fail(
        "attention: queries and keys need the same number of sequences, at least one; got {} and "
        "{}",
        queries.sequences(), keys.sequences());
  }
  const int64_t width = q.size(-1);
  if (settings.heads <= 0 || width == 0 || width % settings.heads != 0) {
    fail("attention: cannot split a width of {} into {} heads", width, settings.heads);
  }
  const AttentionLayout layout{queries, keys, settings.heads, settings.scale,
                               draw_dropout_mask(settings.dropout)};
  const at::Tensor like = as_rows("attention: queries", q, width);
  const at::Tensor query = conform("attention: packed queries", q, {queries.tokens(), width}, like);
  const at::Tensor key = conform("attention: packed keys", k, {keys.tokens(), width}, like);
  const at::Tensor value = conform("attention: packed values", v, {keys.tokens(), width}, like);
  at::Tensor keep;
  if (settings.keep.defined()) {
    check_score_term("mask", settings.keep, layout);
    keep = settings.keep.to(q.device()).contiguous();
  }
  at::Tensor bias;
  if (settings.bias.defined()) {
    check_score_term("bias", settings.bias, layout);
    bias = conform("attention: bias", settings.bias, settings.bias.sizes(), like);
  }
  const Primitives& backend = primitives_for(q);
  const Format format = compute_format(q);

  const Recording recording({query, key, value, bias});
  const AttentionOperands operands{backend.quantize(query, format, {}),
                                   backend.quantize(key, format, {}),
                                   backend.quantize(value, format, {}),
                                   bias.defined() ? shared_operand(bias, format) : Scaled{}, keep};
  const auto backward = [&backend, format, layout](BackwardPass& pass) {
    const std::vector<Scaled>& saved = pass.saved;
    AttentionGradients grads = backend.attention_backward(
        backend.quantize(pass.output_grads[0], format, {}),
        {saved[0], saved[1], saved[2], saved[3], saved[4].data}, layout, format, pass.wants(3));
    pass.set(0, std::move(grads.q));
    pass.set(1, std::move(grads.k));
    pass.set(2, std::move(grads.v));
    pass.set(3, std::move(grads.bias));
  };
  return recording.finish({backend.attention(operands, layout, format)},
                          {operands.q, operands.k, operands.v, operands.bias, {keep}}, backward)[0];
}

}  // namespace mezzo::ops
