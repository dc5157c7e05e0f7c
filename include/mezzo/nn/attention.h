#pragma once

#include <torch/nn/cloneable.h>
#include <torch/nn/pimpl.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "mezzo/core/export.h"
#include "mezzo/core/packing.h"
#include "mezzo/nn/attention_mask.h"
#include "mezzo/nn/linear.h"

namespace MEZZO_PUBLIC mezzo {

/// How `attention` turns queries and keys into weights.
struct ScoreOptions {
  int64_t heads = 1;
  std::optional<double> scale{};  ///< Of the scores. Default: `1 / sqrt(head_dim)`.
  double dropout = 0;             ///< On the probabilities. Pass 0 in evaluation.

  /// With either of these two, a sequence's queries are its last positions, and it may have no more
  /// queries than keys.
  bool causal = false;              ///< A query sees no key after its own position.
  std::optional<int64_t> window{};  ///< It sees none further away than this. The work is linear.
};

/// Attention on queries, keys and values that are projected already. `q` is
/// `[query tokens, heads * head_dim]`, as is the result; `k` and `v` are
/// `[key tokens, heads * head_dim]`. Sequence `i` of `queries` attends to sequence `i` of `keys`.
/// It stores no matrix of scores or probabilities. Inputs may have any floating type, and the
/// output is fp32, or fp64 for fp64. Throws InputError if an input, an option or the mask does not
/// fit.
at::Tensor attention(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v,
                     const Packing& queries, const Packing& keys, const ScoreOptions& options,
                     const AttentionMask& mask = {});

struct AttentionOptions {
  int64_t width = 0;  ///< Of the input that queries are projected from.
  int64_t heads = 1;
  std::optional<int64_t> head_dim{};     ///< Default: `width / heads`.
  std::optional<int64_t> key_width{};    ///< Of the keys' input. Default: `width`.
  std::optional<int64_t> value_width{};  ///< Of the values' input. Default: `width`.
  std::optional<double> scale{};         ///< Of the scores. Default: `1 / sqrt(head_dim)`.
  double dropout = 0;                    ///< On the probabilities, in training mode.

  /// For each of the three projections: whether it has a bias, and its name as a submodule.
  std::array<bool, 3> bias{true, true, true};
  std::array<std::string, 3> names{"query", "key", "value"};

  bool causal = false;                  ///< As in `ScoreOptions`.
  std::optional<int64_t> window{};      ///< As in `ScoreOptions`.
  std::optional<double> rotary_base{};  ///< If set, queries and keys get `Rotary` positions.
};

struct Projections {
  at::Tensor q;
  at::Tensor k;
  at::Tensor v;
};

/// Projects queries, keys and values, and calls `attention`. It returns the heads side by side; the
/// output projection is the caller's.
class AttentionImpl : public torch::nn::Cloneable<AttentionImpl> {
 public:
  /// Throws InputError unless the sizes are positive and, without `head_dim`, `heads` divides
  /// `width`.
  explicit AttentionImpl(AttentionOptions options);

  void reset() override;

  /// Self-attention: `[tokens, width]` to `[tokens, heads * head_dim]`.
  at::Tensor forward(const at::Tensor& input, const Packing& packing,
                     const AttentionMask& mask = {});

  /// The general form: from `[query tokens, width]`, `[key tokens, key_width]` and
  /// `[key tokens, value_width]` to `[query tokens, heads * head_dim]`. Sequence `i` of `queries`
  /// attends to sequence `i` of `keys`. Throws InputError if their numbers of sequences differ, or
  /// if an input or the mask does not fit them.
  at::Tensor attend(const at::Tensor& query_input, const Packing& queries,
                    const at::Tensor& key_input, const at::Tensor& value_input, const Packing& keys,
                    const AttentionMask& mask = {});

  /// The first half of `attend`, before any rotary positions, for a model that changes or caches
  /// the projections. An undefined input gives an undefined projection.
  Projections project(const at::Tensor& query_input, const at::Tensor& key_input,
                      const at::Tensor& value_input) const;

  /// What the second half passes to `attention`, in this module's present mode.
  ScoreOptions score_options() const;

  /// As given, with `head_dim` and `scale` filled in.
  const AttentionOptions& options() const { return options_; }

  Linear query{nullptr};
  Linear key{nullptr};
  Linear value{nullptr};

 private:
  AttentionOptions options_;
};
TORCH_MODULE(Attention);

}  // namespace MEZZO_PUBLIC mezzo
