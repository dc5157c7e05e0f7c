#include "mezzo/nn/key_value_cache.h"

#include "base/describe.h"
#include "base/fail.h"
#include "nn/attention_settings.h"
#include "ops/arguments.h"
#include "ops/key_value_cache.h"

namespace mezzo {
namespace {

// As the op takes them.
std::pair<at::Tensor, at::Tensor> checked_pair(const at::Tensor& k, const at::Tensor& v,
                                               int64_t rows) {
  if (!k.defined() || !v.defined() || k.dim() != 2 || k.size(0) != rows) {
    fail("KeyValueCache: expected keys and values of {} rows; got {} and {}", rows, describe(k),
         describe(v));
  }
  const at::Tensor keys = ops::as_rows("KeyValueCache: keys", k, k.size(1));
  return {keys, ops::conform("KeyValueCache: values", v, k.sizes(), keys)};
}

}  // namespace

struct KeyValueCache::Rounded : ops::KeysAndValues {};

KeyValueCache::KeyValueCache() : rounded_(std::make_unique<Rounded>()) {}

KeyValueCache::KeyValueCache(const at::Tensor& k, const at::Tensor& v, const Packing& packing) {
  const auto [keys, values] = checked_pair(k, v, packing.tokens());
  rounded_ = std::make_unique<Rounded>(ops::round_keys_and_values(keys, values, packing));
}

KeyValueCache::KeyValueCache(KeyValueCache&& other) noexcept = default;
KeyValueCache& KeyValueCache::operator=(KeyValueCache&& other) noexcept = default;
KeyValueCache::~KeyValueCache() = default;

void KeyValueCache::append(const at::Tensor& k, const at::Tensor& v) {
  const Packing& past = packing();
  if (past.tokens() != past.sequences() * past.max_length()) {
    fail("KeyValueCache: only sequences of one length can be extended");
  }
  const bool sets_rows = past.sequences() == 0 && k.defined() && k.dim() > 0;
  const auto [keys, values] = checked_pair(k, v, sets_rows ? k.size(0) : past.sequences());
  ops::append_token(*rounded_, keys, values);
}

void KeyValueCache::select(std::span<const int64_t> sequences) {
  if (packing().sequences() > 0 || !sequences.empty()) ops::select_sequences(*rounded_, sequences);
}

const Packing& KeyValueCache::packing() const {
  return rounded_->packing;
}

at::Tensor KeyValueCache::attend(const at::Tensor& q, const Packing& queries,
                                 const ScoreOptions& options, const AttentionMask& mask) const {
  return ops::attention(q, queries, *rounded_, MaskParts::settings(q, options, mask));
}

}  // namespace mezzo
