#pragma once

#include <cstdint>
#include <memory>

#include "mezzo/core/activation.h"
#include "mezzo/core/export.h"
#include "mezzo/models/encoder.h"

namespace MEZZO_PUBLIC mezzo {

/// Transformers' `BertConfig`, with its names and defaults.
struct BertConfig {
  int64_t vocab_size = 30522;
  int64_t hidden_size = 768;
  int64_t num_hidden_layers = 12;
  int64_t num_attention_heads = 12;
  int64_t intermediate_size = 3072;
  Activation hidden_act = Activation::gelu;
  double hidden_dropout_prob = 0.1;
  double attention_probs_dropout_prob = 0.1;
  int64_t max_position_embeddings = 512;
  int64_t type_vocab_size = 2;
  double initializer_range = 0.02;
  double layer_norm_eps = 1e-12;
  int64_t pad_token_id = 0;  ///< This embedding row gets no gradient; -1 for none.
};

/// A BERT with random weights, drawn from LibTorch's generator. Throws InputError, naming the
/// setting, if one is out of range.
std::shared_ptr<Encoder> make_bert(const BertConfig& config);

}  // namespace MEZZO_PUBLIC mezzo
