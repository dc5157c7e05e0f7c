#pragma once

#include <cstdint>
#include <vector>

#include "mezzo/models/config.h"
#include "mezzo/nn/layer_norm.h"

namespace mezzo::modernbert {

struct ModernBertConfig {
  int64_t vocab_size;
  int64_t width;
  int64_t inner;
  int64_t heads;
  int64_t max_length;
  Activation activation;
  LayerNormOptions norm;
  bool attention_bias;
  double embedding_dropout;
  double attention_dropout;  // On the probabilities, and on the sublayer's output.
  double mlp_dropout;
  bool pools_mean;  // Otherwise a classifier reads the first token.
  int64_t window;   // A local layer sees keys this far away on each side.
  int64_t pad_token_id = -1;

  std::vector<bool> is_local{};  // For each layer.
  double global_rotary_base = 0;
  double local_rotary_base = 0;

  int64_t head_dim() const { return width / heads; }
};

// Takes the keys of Transformers 4 and of 5.
ModernBertConfig read_config(const Config& config);

}  // namespace mezzo::modernbert
