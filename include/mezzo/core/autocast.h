#pragma once

#include <memory>
#include <optional>

#include "mezzo/core/export.h"
#include "mezzo/core/precision.h"

namespace MEZZO_PUBLIC mezzo {

/// Sets the precision of forward passes on this thread, for any module: Mezzo's layers, and the
/// matrix products and attention of LibTorch. Each rounds its operands, saves them in 16 bits and
/// returns fp32. Outside any scope, Mezzo's layers compute in fp32 and LibTorch is as it always
/// is. Scopes nest, and turn off an enclosing autocast of LibTorch's.
///
/// A scope makes a weight's compute copy on first use and keeps it until the scope ends or the
/// weight is modified; a write through a raw pointer is seen only by the next scope.
/// `MixedPrecision` opens its own scopes; use this one for inference, or for a loop of your own.
class Autocast {
 public:
  struct Settings {
    Precision precision;
    bool range_scaling;

    bool operator==(const Settings&) const = default;
  };

  /// `range_scaling` gives each fp16 operand its own power-of-two scale.
  explicit Autocast(Precision precision, bool range_scaling = true);
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast();

  /// Those of the scope that LibTorch's products would run in here, if any. Code that runs a
  /// forward pass again during backward opens a scope with them.
  static std::optional<Settings> current();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace MEZZO_PUBLIC mezzo
