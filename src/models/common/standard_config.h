#pragma once

#include <cstdint>

#include "mezzo/models/family.h"

namespace mezzo {

// The keys that most of Transformers' post-norm encoders share, with their usual defaults.
struct StandardConfig {
  int64_t vocab_size = 30522;
  int64_t hidden_size = 768;
  int64_t num_hidden_layers = 12;
  int64_t num_attention_heads = 12;
  int64_t intermediate_size = 3072;
  Activation hidden_act = Activation::gelu;
  double hidden_dropout_prob = 0.1;
  double attention_probs_dropout_prob = 0.1;
  int64_t max_position_embeddings = 512;
  int64_t type_vocab_size = 2;  // 0 for a model without token types.
  double layer_norm_eps = 1e-12;
  int64_t pad_token_id = 0;  // -1 for none.

  // No key that they share sets these.
  int64_t table_width = 0;  // Of the embeddings, if a layer widens them to hidden_size.
  // As in fairseq: a padding token is at pad_token_id, and the others count on from it.
  bool positions_follow_padding = false;

  int64_t embedding_width() const { return table_width > 0 ? table_width : hidden_size; }
  int64_t max_length() const {
    return max_position_embeddings - (positions_follow_padding ? pad_token_id + 1 : 0);
  }
};

// Rejects values out of range, and settings that would make it another model than an encoder.
StandardConfig read_standard_keys(const Config& config, const StandardConfig& defaults);

// The same, for a model whose layers are all as wide as hidden_size.
StandardConfig read_standard_config(const Config& config, const StandardConfig& defaults = {});

LayerSizes layer_sizes_of(const StandardConfig& c);

// classifier_dropout, or else that of the layers.
ClassHead linear_head(double hidden_dropout_prob = 0.1);

}  // namespace mezzo
