#pragma once

#include <cstdint>
#include <vector>

#include "mezzo/core/activation.h"
#include "mezzo/models/config.h"

namespace mezzo::t5 {

// Transformers' T5Config or MT5Config.
struct T5Config {
  int64_t vocab_size;
  int64_t d_model;
  int64_t d_kv;
  int64_t d_ff;
  int64_t num_layers;
  int64_t num_decoder_layers;
  int64_t num_heads;
  int64_t relative_attention_num_buckets;
  int64_t relative_attention_max_distance;
  double dropout_rate;
  double layer_norm_epsilon;
  Activation activation;
  bool gated;
  bool scale_decoder_outputs;
  int64_t decoder_start_token_id;
  std::vector<int64_t> eos_token_ids;
};

T5Config read_config(const Config& config);

}  // namespace mezzo::t5
