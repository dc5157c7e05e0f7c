#pragma once

#include <cstdint>
#include "models/common/standard_config.h"

namespace mezzo::mobilebert {

// Transformers' MobileBertConfig.
struct MobileBertConfig : StandardConfig {
  int64_t embedding_size;
  bool trigram_input;
  bool use_bottleneck;
  int64_t inner_size;  // Of attention and the feed-forward networks: its `true_hidden_size`.
  bool use_bottleneck_attention;
  bool key_query_shared_bottleneck;
  int64_t num_feedforward_networks;
  bool normalizes;  // If not, each norm is a NoNorm.
  bool classifier_activation;
};

MobileBertConfig read_config(const Config& config);

}  // namespace mezzo::mobilebert
