#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <string>
#include <utility>

#include "mezzo/core/named_tensors.h"

namespace mezzo::amp {

// Takes a saved state apart. An entry that is missing or of another form is an InputError.
class StateReader {
 public:
  explicit StateReader(NamedTensors state) : left_(std::move(state)) {}

  bool has(const std::string& name) const { return left_.contains(name); }

  at::Tensor take(const std::string& name, at::IntArrayRef sizes, at::ScalarType dtype);
  int64_t take_count(const std::string& name);

  // Throws if an entry has not been taken.
  void finish() const;

 private:
  NamedTensors left_;
};

// As take_count reads it.
at::Tensor count_tensor(int64_t count);

}  // namespace mezzo::amp
