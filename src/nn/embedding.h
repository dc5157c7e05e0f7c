#pragma once

#include <torch/nn/module.h>
#include <torch/nn/pimpl.h>

#include <cstdint>
#include <string>
#include <utility>

#include "nn/uninitialized.h"
#include "ops/embedding.h"

namespace mezzo {

// A table of vectors, which the model that owns it initialises.
class EmbeddingImpl : public torch::nn::Module {
 public:
  // `input_name` names the ids in errors.
  EmbeddingImpl(std::string input_name, int64_t entries, int64_t width, int64_t padding_id = -1)
      : input_name_(std::move(input_name)),
        padding_id_(padding_id),
        weight_(register_parameter("weight", empty_parameter({entries, width}))) {}

  const at::Tensor& weight() const { return weight_; }

  // [tokens] to [tokens, width]
  at::Tensor forward(const at::Tensor& ids) const {
    return ops::embedding(input_name_, weight_, ids, padding_id_);
  }

 private:
  std::string input_name_;
  int64_t padding_id_;
  at::Tensor weight_;
};
TORCH_MODULE(Embedding);

}  // namespace mezzo
