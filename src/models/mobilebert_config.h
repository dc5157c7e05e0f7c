#pragma once

#include <cstdint>

#include "kernels/norm_kind.h"
#include "mezzo/models/bert.h"
#include "models/config.h"

namespace mezzo {

// Transformers' MobileBertConfig.
struct MobileBertConfig : BertConfig {
  int64_t embedding_size;
  bool trigram_input;
  bool use_bottleneck;
  int64_t inner_size;  // Of attention and the feed-forward networks: its `true_hidden_size`.
  bool use_bottleneck_attention;
  bool key_query_shared_bottleneck;
  int64_t num_feedforward_networks;
  kernels::NormKind norm;
  bool classifier_activation;
};

MobileBertConfig read_mobilebert_config(const Config& config);

}  // namespace mezzo
