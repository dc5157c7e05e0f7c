#pragma once

#include <stdexcept>
#include <string>

#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

/// A file, option or tensor is not what Mezzo needs. The message names it and says what to do.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A run stopped on SIGINT or SIGTERM. The message says what was saved.
class Interrupted : public std::runtime_error {
 public:
  Interrupted(int signal, const std::string& message)
      : std::runtime_error(message), signal_(signal) {}

  int signal() const { return signal_; }

 private:
  int signal_;
};

/// Training cannot go on. The message names the layer or parameter at fault and what to try.
class NumericalError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace MEZZO_PUBLIC mezzo
