// The layers of T5 (Raffel et al., 2020), with Transformers' parameter names.

#include "models/t5/stack.h"

#include <cmath>
#include <format>
#include <optional>
#include <string>

#include "mezzo/core/modules.h"
#include "mezzo/nn/dropout.h"
#include "mezzo/nn/feed_forward.h"
#include "mezzo/nn/layer_stack.h"
#include "mezzo/nn/sublayers.h"
#include "models/common/distance_buckets.h"

namespace mezzo::t5 {
namespace {

Linear unbiased(int64_t in, int64_t out) {
  return std::make_shared<LinearImpl>(torch::nn::LinearOptions(in, out).bias(false));
}

RmsNorm t5_norm(const T5Config& c) {
  return std::make_shared<RmsNormImpl>(c.d_model, c.layer_norm_epsilon);
}

}  // namespace

// The residual stream. Each norm first adds the previous sublayer's update to it.
struct T5Stack::Stream {
  at::Tensor read(RmsNorm& norm) {
    auto [new_sum, normalized] = norm->sum_and_norm(update, sum, dropout);
    sum = new_sum;
    return normalized;
  }

  at::Tensor sum;
  at::Tensor update;
  double dropout;
};

struct T5Stack::Block : StackedLayer {
  struct AttentionSublayer {
    AttentionSublayer(torch::nn::Module& block, const std::string& sublayer,
                      const std::string& name, const T5Config& c, bool causal = false)
        : heads(add_module(block, sublayer + name,
                           Attention(AttentionOptions{.width = c.d_model,
                                                      .heads = c.num_heads,
                                                      .head_dim = c.d_kv,
                                                      .scale = 1,
                                                      .dropout = c.dropout_rate,
                                                      .bias = {false, false, false},
                                                      .names = {"q", "k", "v"},
                                                      .causal = causal}))),
          mix(add_module(block, sublayer + name + ".o", unbiased(c.num_heads * c.d_kv, c.d_model))),
          norm(add_module(block, sublayer + "layer_norm", t5_norm(c))) {}

    Attention heads;
    Linear mix;
    RmsNorm norm;
  };

  Block(const T5Config& c, Side side)
      : activation(c.activation),
        self(*this, "layer.0.", "SelfAttention", c, side == Side::decoder) {
    if (side == Side::decoder) cross.emplace(*this, "layer.1.", "EncDecAttention", c);
    const std::string sublayer = cross ? "layer.2." : "layer.1.";
    const std::string dense = sublayer + "DenseReluDense.";
    up = add_module(*this, dense + (c.gated ? "wi_0" : "wi"), unbiased(c.d_model, c.d_ff));
    if (c.gated) linear = add_module(*this, dense + "wi_1", unbiased(c.d_model, c.d_ff));
    down = add_module(*this, dense + "wo", unbiased(c.d_ff, c.d_model));
    norm = add_module(*this, sublayer + "layer_norm", t5_norm(c));
  }

  Stream forward(Stream stream, const Attend& attend_self, const Attend& attend_cross,
                 size_t depth) {
    stream.update = attend_self(self.heads, self.mix, stream.read(self.norm), depth);
    if (cross) {
      stream.update = attend_cross(cross->heads, cross->mix, stream.read(cross->norm), depth);
    }
    stream.update = feed_forward(stream.read(norm), up, activation, down, stream.dropout, linear);
    return stream;
  }

  Activation activation;
  AttentionSublayer self;
  std::optional<AttentionSublayer> cross;
  Linear up{nullptr};
  Linear linear{nullptr};
  Linear down{nullptr};
  RmsNorm norm{nullptr};
};

T5Stack::T5Stack(const T5Config& config, Side side) : config_(config), side_(side) {
  const int64_t depth = side == Side::encoder ? config.num_layers : config.num_decoder_layers;
  for (int64_t i = 0; i < depth; ++i) {
    blocks_.push_back(
        add_module(*this, std::format("block.{}", i), std::make_shared<Block>(config, side)));
  }
  bias_table_ =
      add_module(*this, "block.0.layer.0.SelfAttention.relative_attention_bias",
                 Embedding(EmbeddingOptions{.entries = config.relative_attention_num_buckets,
                                            .width = config.num_heads,
                                            .name = "bucket"}));
  final_norm_ = add_module(*this, "final_layer_norm", t5_norm(config));
}

at::Tensor T5Stack::run(const at::Tensor& embedded, const Attend& self, const Attend& cross) {
  const double dropout = is_training() ? config_.dropout_rate : 0;
  Stream stream{.update = embedded, .dropout = dropout};
  for (size_t depth = 0; depth < blocks_.size(); ++depth) {
    stream = run_layer(blocks_[depth], stream, self, cross, depth);
  }
  return mezzo::dropout(final_norm_->add_and_norm(stream.update, stream.sum, dropout), dropout);
}

// Every block adds the same one.
AttentionMask T5Stack::bias_by_distance(int64_t length) {
  return mezzo::bias_by_distance(bias_table_, length,
                                 {config_.relative_attention_num_buckets,
                                  config_.relative_attention_max_distance, side_ == Side::decoder});
}

T5Stack::Attend T5Stack::self_attention(const Packing& packing) {
  return [packing, bias = bias_by_distance(packing.max_length())](
             Attention& layer, Linear& mix, const at::Tensor& x, size_t /*depth*/) {
    return attend_and_mix(layer, mix, x, packing, bias);
  };
}

at::Tensor T5Stack::encode(const at::Tensor& embedded, const Packing& packing) {
  return run(embedded, self_attention(packing), {});
}

at::Tensor T5Stack::decode(const at::Tensor& embedded, const Packing& packing,
                           const at::Tensor& memory, const Packing& sources) {
  return run(embedded, self_attention(packing),
             [=](Attention& layer, Linear& mix, const at::Tensor& x, size_t /*depth*/) {
               return mix(layer->attend(x, packing, memory, memory, sources));
             });
}

T5Cache T5Stack::start_decoding(const at::Tensor& memory, const Packing& sources) const {
  T5Cache cache{.written = std::vector<KeyValueCache>(blocks_.size())};
  for (const auto& block : blocks_) {
    if (!block->cross) continue;
    const Projections projected = block->cross->heads->project({}, memory, memory);
    cache.sources.emplace_back(projected.k, projected.v, sources);
  }
  return cache;
}

at::Tensor T5Stack::decode_next(const at::Tensor& embedded, const Packing& hypotheses,
                                T5Cache& cache) {
  const AttentionMask bias = bias_by_distance(cache.written.front().packing().max_length() + 1);
  const Packing newest = Packing::uniform(hypotheses.tokens(), 1);
  return run(
      embedded,
      [&](const Attention& layer, Linear& mix, const at::Tensor& x, size_t depth) {
        const auto [q, k, v] = layer->project(x, x, x);
        cache.written[depth].append(k, v);
        return mix(cache.written[depth].attend(q, newest, layer->score_options(), bias));
      },
      [&](const Attention& layer, Linear& mix, const at::Tensor& x, size_t depth) {
        return mix(cache.sources[depth].attend(layer->project(x, {}, {}).q, hypotheses,
                                               layer->score_options()));
      });
}

}  // namespace mezzo::t5
