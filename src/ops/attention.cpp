#include "ops/attention.h"

#include <utility>
#include <vector>

#include "base/describe.h"
#include "base/fail.h"
#include "core/compute_scope.h"
#include "ops/arguments.h"
#include "ops/attention_checks.h"
#include "ops/autograd.h"
#include "ops/primitives.h"

namespace mezzo::ops {
namespace {

// The inputs were recorded in the order of AttentionGradients.
void attention_backward(const Primitives& backend, Format format, const AttentionLayout& layout,
                        BackwardPass& pass) {
  constexpr size_t kBias = 3;
  AttentionGradients grads = backend.attention_backward(
      pass.output_grads[0], AttentionSaved::from(pass.saved), layout, format, pass.wants(kBias));
  size_t input = 0;
  for (at::Tensor* grad : {&grads.q, &grads.k, &grads.v, &grads.bias, &grads.relative_queries,
                           &grads.positions, &grads.type_scores}) {
    pass.set(input++, std::move(*grad));
  }
}

// If k and v are undefined, `rounded` has them.
at::Tensor attend_packed(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v,
                         const Packing& queries, const KeysAndValues& rounded,
                         const AttentionSettings& settings) {
  const int64_t width = q.size(-1);
  const int64_t keys = rounded.packing.tokens();
  AttentionLayout layout = checked_layout(width, queries, rounded.packing, settings);
  layout.dropout = draw_dropout_mask(settings.dropout);
  const at::Tensor query = conform("attention: packed queries", q, {queries.tokens(), width},
                                   as_rows("attention: queries", q, width));
  const at::Tensor key = conform("attention: packed keys", k, {keys, width}, query);
  const at::Tensor value = conform("attention: packed values", v, {keys, width}, query);
  const at::Tensor bias = checked_bias(settings.bias, layout, query);
  const RelativeTerms terms = checked_terms(settings.relative, layout, query);
  const Primitives& backend = primitives_for(q);
  const Format format = compute_format(q);

  const Recording recording(
      {query, key, value, bias, terms.queries, terms.positions, terms.type_scores});
  const auto round = [&](const at::Tensor& x) {
    return x.defined() ? backend.quantize_for_attention(x, format) : Scaled{};
  };
  const AttentionOperands operands{
      .q = {query.detach()},
      .k = key.defined() ? Scaled{key.detach()} : rounded.k,
      .v = value.defined() ? Scaled{value.detach()} : rounded.v,
      .bias = bias.defined() ? shared_operand(bias, format) : Scaled{},
      .keep = checked_keep(settings.keep, layout, query),
      .relative = {round(terms.queries), round(terms.positions), round(terms.type_scores),
                   terms.query_types, terms.key_types}};
  const Attended attended = backend.attention(operands, layout, format, recording.active());
  keep_operand(attended.output, attended.operand);
  std::vector<Scaled> saved;
  attended.saved.append_to(saved);
  return recording.finish({attended.output}, std::move(saved),
                          [&backend, format, layout](BackwardPass& pass) {
                            attention_backward(backend, format, layout, pass);
                          })[0];
}

}  // namespace

at::Tensor attention(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v,
                     const Packing& queries, const Packing& keys,
                     const AttentionSettings& settings) {
  return attend_packed(q, k, v, queries, {.packing = keys}, settings);
}

at::Tensor attention(const at::Tensor& q, const Packing& queries, const KeysAndValues& rounded,
                     const AttentionSettings& settings) {
  for (const at::Tensor& data : {rounded.k.data, rounded.v.data}) {
    if (!data.defined() || data.scalar_type() != compute_format(q).dtype ||
        data.sizes() != at::IntArrayRef{rounded.packing.tokens(), q.size(-1)}) {
      fail("attention: cached keys and values must be [{}, {}], in the scope's precision; got {}",
           rounded.packing.tokens(), q.size(-1), describe(data));
    }
  }
  return attend_packed(q, {}, {}, queries, rounded, settings);
}

}  // namespace mezzo::ops
