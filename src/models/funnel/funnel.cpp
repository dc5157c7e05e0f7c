// Funnel Transformer (Dai et al., 2020), with Transformers' parameter names.

#include <ATen/ops/eye.h>

#include <cmath>
#include <format>
#include <string>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "mezzo/core/modules.h"
#include "mezzo/models/family.h"
#include "mezzo/nn/attention.h"
#include "mezzo/nn/dropout.h"
#include "mezzo/nn/embedding.h"
#include "mezzo/nn/feed_forward.h"
#include "mezzo/nn/layer_norm.h"
#include "models/common/run_layers.h"
#include "models/common/sequences.h"
#include "models/funnel/config.h"
#include "models/funnel/levels.h"

namespace mezzo::funnel {
namespace {

constexpr int64_t kClsTokenType = 2;

class FunnelLayer : public StackedLayer {
 public:
  explicit FunnelLayer(const FunnelConfig& c)
      : activation_(c.hidden_act),
        dropout_(c.hidden_dropout),
        activation_dropout_(c.activation_dropout),
        attention_(
            add_module(*this, "attention",
                       Attention(AttentionOptions{.width = c.d_model,
                                                  .heads = c.n_head,
                                                  .head_dim = c.d_head,
                                                  .dropout = c.attention_dropout,
                                                  .bias = {false, true, true},
                                                  .names = {"q_head", "k_head", "v_head"}}))),
        content_bias_(add_to_attention("r_w_bias", {c.n_head, c.d_head})),
        position_bias_(add_to_attention("r_r_bias", {c.n_head, c.d_head})),
        position_kernel_(add_to_attention("r_kernel", {c.d_model, c.n_head, c.d_head})),
        type_bias_(add_to_attention("r_s_bias", {c.n_head, c.d_head})),
        type_keys_(add_to_attention("seg_embed", {2, c.n_head, c.d_head})),
        mix_(add_module(*this, "attention.post_proj", Linear(c.n_head * c.d_head, c.d_model))),
        attention_norm_(
            add_module(*this, "attention.layer_norm", LayerNorm(c.d_model, c.layer_norm_eps))),
        up_(add_module(*this, "ffn.linear_1", Linear(c.d_model, c.d_inner))),
        down_(add_module(*this, "ffn.linear_2", Linear(c.d_inner, c.d_model))),
        output_norm_(add_module(*this, "ffn.layer_norm", LayerNorm(c.d_model, c.layer_norm_eps))) {}

  // The next state of `queries`.
  at::Tensor forward(const FunnelLevel& queries, const FunnelLevel& keys,
                     const FunnelDistances& distances) {
    const auto [q, k, v] = attention_->project(queries.x, keys.x, keys.x);
    const AttentionMask terms = AttentionMask().with_relative_terms(
        {.queries = q + position_bias_.flatten(),
         .positions = mezzo::linear(distances.sinusoids, position_kernel_.flatten(1).t()),
         .type_scores = type_scores(q),
         .query_types = queries.types,
         .key_types = keys.types,
         .layout = distances.layout});
    const at::Tensor context = attention(q + content_bias_.flatten(), k, v, queries.packing,
                                         keys.packing, attention_->score_options(), terms);
    const at::Tensor h = attention_norm_->add_and_norm(mix_(context), queries.x, dropout_);
    return output_norm_->add_and_norm(
        feed_forward(h, up_, activation_, down_, is_training() ? activation_dropout_ : 0), h,
        dropout_);
  }

 private:
  at::Tensor add_to_attention(const std::string& name, at::IntArrayRef sizes) {
    return attention_->register_parameter(name, empty_parameter(sizes));
  }

  // [tokens, heads * 2]: each head's (q + bias) . key for another type and for the same one, as one
  // block-diagonal product.
  at::Tensor type_scores(const at::Tensor& q) const {
    const int64_t heads = type_bias_.size(0);
    const at::Tensor keys = type_keys_.transpose(0, 1);  // [heads, 2, head_dim]
    const at::Tensor blocks =
        at::eye(heads, keys.options()).view({heads, 1, heads, 1}) * keys.unsqueeze(2);
    return mezzo::linear(q, blocks.reshape({2 * heads, -1}),
                         (keys * type_bias_.unsqueeze(1)).sum(2).flatten());
  }

  Activation activation_;
  double dropout_;
  double activation_dropout_;
  Attention attention_;
  at::Tensor content_bias_;
  at::Tensor position_bias_;
  at::Tensor position_kernel_;
  at::Tensor type_bias_;
  at::Tensor type_keys_;
  Linear mix_;
  LayerNorm attention_norm_;
  Linear up_;
  Linear down_;
  LayerNorm output_norm_;
};

class Funnel final : public Encoder {
 public:
  Funnel(const Config& config, EncoderParts parts)
      : Encoder(config),
        config_(read_config(config)),
        has_decoder_(parts.decoder),
        words_(add_module(*this, "embeddings.word_embeddings",
                          Embedding(EmbeddingOptions{config_.vocab_size, config_.d_model,
                                                     config_.pad_token_id, "input_ids"}))),
        embedding_norm_(add_module(*this, "embeddings.layer_norm",
                                   LayerNorm(config_.d_model, config_.layer_norm_eps))) {
    const auto add_layer = [this](const std::string& path) {
      return add_module(*this, path, std::make_shared<FunnelLayer>(config_));
    };
    for (size_t b = 0; b < config_.block_sizes.size(); ++b) {
      Block& block = blocks_.emplace_back();
      for (int64_t i = 0; i < config_.block_sizes[b]; ++i) {
        block.insert(block.end(), config_.block_repeats[b],
                     add_layer(std::format("encoder.blocks.{}.{}", b, i)));
      }
    }
    for (int64_t i = 0; has_decoder_ && i < config_.num_decoder_layers; ++i) {
      decoder_.push_back(add_layer(std::format("decoder.layers.{}", i)));
    }
  }

  at::Tensor forward(const Batch& batch) override {
    if (!has_decoder_) {
      fail(
          "this Funnel has no decoder, so it cannot give a state for each token. Load a checkpoint "
          "that is not the -base form, with Encoder::from_pretrained");
    }
    auto [level, last] = encode(batch, /*first_only=*/false);
    level.x = level.x + upsample(last, batch.packing, config_);
    const FunnelDistances distances = distances_of(level, level);
    for (const auto& layer : decoder_) level.x = run_layer(layer, level, level, distances);
    return level.x;
  }

  at::Tensor pooled(const Batch& batch) override {
    return encode(batch, /*first_only=*/true).last.x;
  }

  at::Tensor first_states(const Batch& batch) override {
    return has_decoder_ ? Encoder::first_states(batch) : pooled(batch);
  }

  int64_t width() const override { return config_.d_model; }
  int64_t vocab_size() const override { return config_.vocab_size; }

 private:
  // The layers in the order that they run, each as often as it repeats.
  using Block = std::vector<std::shared_ptr<FunnelLayer>>;

  struct Encoded {
    FunnelLevel unpooled;  // What the decoder starts from.
    FunnelLevel last;
  };

  at::Tensor drop(const at::Tensor& x) const {
    return dropout(x, is_training() ? config_.hidden_dropout : 0);
  }

  FunnelDistances distances_of(const FunnelLevel& queries, const FunnelLevel& keys) const {
    FunnelDistances distances = distances_between(queries, keys, config_);
    distances.sinusoids = drop(distances.sinusoids);
    return distances;
  }

  // With `first_only`, the last layer's output is only that of each sequence's first token.
  Encoded encode(const Batch& batch, bool first_only) {
    check_batch(batch);
    const at::Tensor types = token_types_of(batch).to(at::kLong);
    FunnelLevel level{drop(embedding_norm_(words_(batch.input_ids))),
                      types.masked_fill(types.eq(kClsTokenType), -1), batch.packing};
    FunnelLevel unpooled;
    for (size_t b = 0; b < blocks_.size(); ++b) {
      FunnelDistances distances;
      for (size_t i = 0; i < blocks_[b].size(); ++i) {
        FunnelLevel queries = b > 0 && i == 0 ? pool_pairs(level, config_) : level;
        const FunnelLevel keys = config_.pool_q_only ? level : queries;
        if (i == 0 || distances.layout.step != 1) distances = distances_of(queries, keys);
        if (first_only && b + 1 == blocks_.size() && i + 1 == blocks_[b].size()) {
          const OutputRows rows = OutputRows::first(queries.packing);
          queries = {rows(queries.x), rows(queries.types), rows.packing(), queries.spacing};
        }
        level = queries;
        level.x = run_layer(blocks_[b][i], queries, keys, distances);
        // As in Transformers, repeats count as layers here, so this may be within the first block.
        if (b == 0 && std::cmp_equal(i + 1, config_.block_sizes[0])) unpooled = level;
      }
    }
    return {unpooled, level};
  }

  FunnelConfig config_;
  bool has_decoder_;
  Embedding words_;
  LayerNorm embedding_norm_;
  std::vector<Block> blocks_;
  Block decoder_;
};

void initialize(std::string_view name, const at::Tensor& parameter, const Config& config) {
  if (name.find(".r_") != std::string_view::npos || name.ends_with("seg_embed")) {
    parameter.uniform_(0, config.number("initializer_range", 0.1));
  } else if (parameter.dim() == 1) {
    initialize_normally(name, parameter, config);
  } else {
    const auto fans = static_cast<double>(parameter.size(0) + parameter.size(1));
    const double usual = name.ends_with("word_embeddings.weight") ? 1 : 1 / std::sqrt(fans);
    parameter.normal_(0, config.number("initializer_std", usual));
  }
}

Transform before_classes(torch::nn::Module& model, const Config& /*config*/, int64_t width) {
  return [dense = add_module(model, "classifier.linear_hidden", Linear(width, width))](
             const at::Tensor& states, bool /*training*/) mutable { return dense(states).tanh(); };
}

double head_dropout(const Config& config) {
  return config.fraction("hidden_dropout", 0.1);
}

LayerSizes layer_sizes(const Config& config) {
  const FunnelConfig c = read_config(config);
  return {c.n_head, c.d_head, c.d_inner, c.hidden_act, c.layer_norm_eps, c.hidden_dropout};
}

const Family* const kFamily = register_family(
    {.model_type = "funnel",
     .encoder = [](const Config& c,
                   EncoderParts parts) { return std::make_shared<Funnel>(c, parts); },
     .embeddings = {.table = "embeddings.word_embeddings.weight"},
     .initialize = initialize,
     .class_stem = "Funnel",
     .text_head = {before_classes, head_dropout, "classifier.linear_out"},
     .token_head = {.dropout = head_dropout},
     .layer_sizes = layer_sizes,
     .decoder_is_optional = true,
     .lora_targets = {"q_head", "v_head"}});

}  // namespace
}  // namespace mezzo::funnel
