#pragma once

#include <functional>

#include "mezzo/models/family.h"
#include "mezzo/nn/feed_forward.h"
#include "mezzo/nn/layer_norm.h"
#include "mezzo/nn/linear.h"

// The layers that several families put before the output of a head.
namespace mezzo {

// norm(activation(dense(x)))
Transform dense_then_norm(Linear dense, Activation activation, LayerNorm norm);

// That under the names below `cls.predictions`. `hidden_act` is the family's default for that key.
WordHead predictions_head(Activation hidden_act);

// The same with GELU, under the names below `lm_head`.
WordHead lm_head();

// The first token through `classifier.dense`, `activation` and `classifier.out_proj`, with dropout
// before each of the two layers.
ClassHead first_token_head(at::Tensor (*activation)(const at::Tensor&),
                           const std::function<double(const Config&)>& rate);

}  // namespace mezzo
