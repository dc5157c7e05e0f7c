#include "ops/attention.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "base/describe.h"
#include "base/fail.h"
#include "core/compute_scope.h"
#include "mezzo/core/device.h"
#include "ops/arguments.h"
#include "ops/autograd.h"
#include "ops/primitives.h"

namespace mezzo::ops {
namespace {

kernels::KeyBand checked_band(const AttentionSettings& settings) {
  constexpr int64_t kUnbounded = kernels::KeyBand::kUnbounded;
  if (settings.window.value_or(0) < 0) {
    fail("attention: the window must be 0 or more, not {}", settings.window.value_or(0));
  }
  if (settings.window && settings.relative.positions.defined()) {
    fail("attention: relative terms take no window");
  }
  const int64_t reach = settings.window ? std::min(*settings.window, kUnbounded - 1) : kUnbounded;
  return {reach, settings.causal ? 0 : reach};
}

AttentionLayout checked_layout(int64_t width, const Packing& queries, const Packing& keys,
                               const AttentionSettings& settings) {
  if (queries.sequences() != keys.sequences() || queries.sequences() == 0) {
    fail(
        "attention: queries and keys need the same number of sequences, at least one; got {} and "
        "{}",
        queries.sequences(), keys.sequences());
  }
  if (settings.heads <= 0 || width == 0 || width % settings.heads != 0) {
    fail("attention: cannot split a width of {} into {} heads", width, settings.heads);
  }
  const kernels::KeyBand band = checked_band(settings);
  for (int64_t i = 0; band.is_bounded() && i < queries.sequences(); ++i) {
    if (queries.length(i) > keys.length(i)) {
      fail(
          "attention: sequence {} has {} queries but only {} keys, so it can have no causal mask "
          "or window",
          i, queries.length(i), keys.length(i));
    }
  }
  return {.queries = queries,
          .keys = keys,
          .heads = settings.heads,
          .scale = settings.scale,
          .dropout = draw_dropout_mask(settings.dropout),
          .band = band,
          .relative = settings.relative.layout};
}

// One more than the largest position of a query.
int64_t query_extent(const AttentionLayout& layout) {
  return (layout.band.is_bounded() ? layout.keys : layout.queries).max_length();
}

void check_score_term(std::string_view what, const at::Tensor& term,
                      const AttentionLayout& layout) {
  const int64_t sequences = layout.queries.sequences();
  const bool fits = term.dim() == 4 && (term.size(0) == 1 || term.size(0) == sequences) &&
                    (term.size(1) == 1 || term.size(1) == layout.heads) &&
                    (term.size(2) == 1 || term.size(2) >= query_extent(layout)) &&
                    term.size(3) >= layout.keys.max_length();
  if (!fits) {
    fail(
        "attention: the {} must be [{} or 1, {} or 1, at least {} or 1, at least {}], for "
        "sequences, heads, queries and keys; got {}",
        what, sequences, layout.heads, query_extent(layout), layout.keys.max_length(),
        describe(term.sizes()));
  }
}

at::Tensor checked_keep(const at::Tensor& keep, const AttentionLayout& layout,
                        const at::Tensor& like) {
  if (!keep.defined()) return keep;
  check_score_term("mask", keep, layout);
  return to_device(keep, like.device()).contiguous();
}

at::Tensor checked_bias(const at::Tensor& bias, const AttentionLayout& layout,
                        const at::Tensor& like) {
  if (!bias.defined()) return bias;
  const int64_t distances = 2 * std::max(query_extent(layout), layout.keys.max_length()) - 1;
  if (bias.dim() != 2) {
    check_score_term("bias", bias, layout);
  } else if (bias.size(0) != layout.heads || bias.size(1) < distances || bias.size(1) % 2 == 0) {
    fail("attention: a bias by distance must be [{}, an odd number from {} up]; got {}",
         layout.heads, distances, describe(bias.sizes()));
  }
  return conform("attention: bias", bias, bias.sizes(), like);
}

RelativeTerms checked_terms(const RelativeTerms& terms, const AttentionLayout& layout,
                            const at::Tensor& q) {
  if (!terms.positions.defined()) return {};
  const auto [origin, step, first] = layout.relative;
  const int64_t distances = terms.positions.size(0);
  if (step < 1 || first < 0 || first > 1 || origin < step * (query_extent(layout) - 1) ||
      origin + layout.keys.max_length() > distances) {
    fail(
        "attention: {} positions from origin {} in steps of {} do not cover {} queries and {} keys",
        distances, origin, step, query_extent(layout), layout.keys.max_length());
  }
  const auto types = [&](const at::Tensor& ids, const Packing& packing) {
    if (!ids.defined() || ids.dim() != 1 || ids.size(0) != packing.tokens()) {
      fail("attention: token types must be [{}]; got {}", packing.tokens(), describe(ids));
    }
    return to_device(ids.to(at::kInt), q.device()).contiguous();
  };
  return {conform("attention: relative queries", terms.queries, q.sizes(), q),
          conform("attention: positions", terms.positions, {distances, q.size(1)}, q),
          conform("attention: type scores", terms.type_scores, {q.size(0), 2 * layout.heads}, q),
          types(terms.query_types, layout.queries), types(terms.key_types, layout.keys)};
}

// The inputs were recorded in the order of AttentionGradients.
void attention_backward(const Primitives& backend, Format format, const AttentionLayout& layout,
                        BackwardPass& pass) {
  constexpr size_t kBias = 3;
  const std::vector<Scaled>& saved = pass.saved;
  const AttentionOperands operands{
      saved[0], saved[1],      saved[2],
      saved[3], saved[4].data, {saved[5], saved[6], saved[7], saved[8].data, saved[9].data}};
  AttentionGradients grads =
      backend.attention_backward(backend.quantize(pass.output_grads[0], format, {}), operands,
                                 layout, format, pass.wants(kBias));
  size_t input = 0;
  for (at::Tensor* grad : {&grads.q, &grads.k, &grads.v, &grads.bias, &grads.relative_queries,
                           &grads.positions, &grads.type_scores}) {
    pass.set(input++, std::move(*grad));
  }
}

// Rounds k and v unless they are undefined, in which case `rounded` has them.
at::Tensor attend_packed(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v,
                         const Packing& queries, const KeysAndValues& rounded,
                         const AttentionSettings& settings) {
  const int64_t width = q.size(-1);
  const int64_t keys = rounded.packing.tokens();
  const AttentionLayout layout = checked_layout(width, queries, rounded.packing, settings);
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
  const auto round = [&](const at::Tensor& x, const Scaled& otherwise = {}) {
    return x.defined() ? backend.quantize(x, format, {}) : otherwise;
  };
  const AttentionOperands operands{
      .q = round(query),
      .k = round(key, rounded.k),
      .v = round(value, rounded.v),
      .bias = bias.defined() ? shared_operand(bias, format) : Scaled{},
      .keep = checked_keep(settings.keep, layout, query),
      .relative = {round(terms.queries), round(terms.positions), round(terms.type_scores),
                   terms.query_types, terms.key_types}};
  const RelativeOperands& relative = operands.relative;
  return recording.finish({backend.attention(operands, layout, format)},
                          {operands.q,
                           operands.k,
                           operands.v,
                           operands.bias,
                           {operands.keep},
                           relative.queries,
                           relative.positions,
                           relative.type_scores,
                           {relative.query_types},
                           {relative.key_types}},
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
