// MPNet (Song et al., 2020): a post-norm encoder whose layers share one bias by distance.
#include <ATen/ops/tanh.h>

#include "models/common/distance_buckets.h"
#include "models/common/layered_encoder.h"
#include "models/common/post_norm_layer.h"
#include "models/common/summed_embeddings.h"
#include "models/common/transforms.h"

namespace mezzo::mpnet {
namespace {

// Transformers uses these whatever the config says. Its number of buckets only sizes the table.
constexpr int64_t kPaddingId = 1;
constexpr DistanceBuckets kBuckets{.count = 32, .max_distance = 128};
constexpr int64_t kMaxBuckets = 1024;

StandardConfig read_config(const Config& config) {
  config.integer("pad_token_id", kPaddingId, kPaddingId, kPaddingId);
  return read_standard_config(config, {.vocab_size = 30527,
                                       .type_vocab_size = 0,
                                       .pad_token_id = kPaddingId,
                                       .positions_follow_padding = true});
}

class MpnetEncoder final : public Encoder {
 public:
  MpnetEncoder(const Config& config, EncoderParts parts)
      : Encoder(config),
        sizes_(read_config(config)),
        embeddings_(add_module(*this, "embeddings", std::make_shared<SummedEmbeddings>(sizes_))) {
    PostNormOptions layer = post_norm_options(sizes_);
    layer.names = {.attention = "attention.attn",
                   .projections = {"q", "k", "v"},
                   .mix = "attention.attn.o",
                   .attention_norm = "attention.LayerNorm"};
    for (int64_t i = 0; i < sizes_.num_hidden_layers; ++i) {
      layers_.push_back(add_module(*this, "encoder.layer." + std::to_string(i),
                                   std::make_shared<PostNormLayer>(layer)));
    }
    const int64_t buckets = config.integer("relative_attention_num_buckets", kBuckets.count,
                                           kBuckets.count, kMaxBuckets);
    bias_table_ = add_module(*this, "encoder.relative_attention_bias",
                             Embedding(buckets, sizes_.num_attention_heads));
    if (parts.pooler)
      pooler_ = add_module(*this, "pooler.dense", Linear(sizes_.hidden_size, sizes_.hidden_size));
  }

  at::Tensor forward(const Batch& batch) override {
    return encode(batch, OutputRows::all(batch.packing));
  }

  // The bias counts queries from the start of their sequence, so only these rows can run alone.
  at::Tensor first_states(const Batch& batch) override {
    return encode(batch, OutputRows::first(batch.packing));
  }

  at::Tensor pooled(const Batch& batch) override { return pool(pooler_, first_states(batch)); }

  int64_t width() const override { return sizes_.hidden_size; }
  int64_t vocab_size() const override { return sizes_.vocab_size; }
  int64_t max_length() const override { return sizes_.max_length(); }

 private:
  at::Tensor encode(const Batch& batch, const OutputRows& wanted) {
    check_batch(batch);
    return run_layers(layers_, embeddings_->forward(batch), batch.packing, wanted,
                      bias_by_distance(bias_table_, batch.packing.max_length(), kBuckets));
  }

  StandardConfig sizes_;
  std::shared_ptr<SummedEmbeddings> embeddings_;
  std::vector<std::shared_ptr<PostNormLayer>> layers_;
  Embedding bias_table_{nullptr};
  Linear pooler_{nullptr};
};

double head_dropout(const Config& config) {
  return read_config(config).hidden_dropout_prob;
}

const Family* const kFamily = register_family(
    {.model_type = "mpnet",
     .encoder = [](const Config& c,
                   EncoderParts parts) { return std::make_shared<MpnetEncoder>(c, parts); },
     .embeddings = {.table = "embeddings.word_embeddings.weight",
                    .output = "lm_head.decoder.weight"},
     .class_stem = "MPNet",
     .text_head = first_token_head(at::tanh, head_dropout),
     .token_head = {.dropout = head_dropout},
     .word_head = lm_head(),
     .layer_sizes = [](const Config& c) { return layer_sizes_of(read_config(c)); },
     .lora_targets = {"q", "v"}});

}  // namespace
}  // namespace mezzo::mpnet
