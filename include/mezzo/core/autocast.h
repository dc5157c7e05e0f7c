#pragma once

#include <memory>

#include "mezzo/core/export.h"
#include "mezzo/core/precision.h"

namespace MEZZO_PUBLIC mezzo {

/// Sets the precision of forward passes on this thread, for Mezzo's layers and for stock
/// `torch::nn` layers alike. Outside any scope they compute in fp32. Scopes nest.
///
/// A scope makes a weight's compute copy on first use and keeps it until the scope ends or the
/// weight is modified; a write through `.data()` or a raw pointer is seen only by the next scope.
/// `MixedPrecision` opens its own scopes; use this one for inference.
class Autocast {
 public:
  /// `range_scaling` gives each fp16 operand of Mezzo's layers its own power-of-two scale.
  explicit Autocast(Precision precision, bool range_scaling = true);
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace MEZZO_PUBLIC mezzo
