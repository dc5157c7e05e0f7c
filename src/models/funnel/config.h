#pragma once

#include <cstdint>
#include <vector>

#include "mezzo/core/activation.h"
#include "mezzo/models/config.h"

namespace mezzo::funnel {

// Transformers' FunnelConfig. Its two values of `attention_type` are two ways to compute one
// function, so neither leaves a trace here.
struct FunnelConfig {
  int64_t vocab_size;
  std::vector<int64_t> block_sizes;
  std::vector<int64_t> block_repeats;
  int64_t num_decoder_layers;
  int64_t d_model;
  int64_t n_head;
  int64_t d_head;
  int64_t d_inner;
  Activation hidden_act;
  double hidden_dropout;
  double attention_dropout;
  double activation_dropout;
  double layer_norm_eps;
  bool max_pooling;
  bool separate_cls;
  bool truncate_seq;
  bool pool_q_only;
  int64_t pad_token_id;  // -1 for none.
};

FunnelConfig read_config(const Config& config);

}  // namespace mezzo::funnel
