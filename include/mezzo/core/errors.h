#pragma once

#include <stdexcept>

namespace mezzo {

/// A file, option or tensor is not what Mezzo needs. The message names it and says what to do.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Training cannot go on. The message names the layer or parameter at fault and what to try.
class NumericalError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace mezzo
