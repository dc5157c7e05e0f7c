#include "ops/attention_checks.h"

#include <algorithm>
#include <string_view>

#include "base/describe.h"
#include "base/fail.h"
#include "mezzo/core/device.h"
#include "ops/arguments.h"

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

}  // namespace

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
          .dropout = {settings.dropout},
          .band = band,
          .relative = settings.relative.layout};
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

}  // namespace mezzo::ops
