#pragma once

#include <ATen/core/Tensor.h>

#include <memory>

#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

/// The processes that train one model together. `MpiCommunicator` is one; subclass this for any
/// other transport. Every process makes the same calls in the same order, on tensors of the same
/// size and dtype, which are contiguous. No two calls overlap, but those on a GPU's tensors may
/// come from the thread that autograd keeps for that GPU.
class Communicator {
 public:
  /// A sum that is under way.
  class Pending {
   public:
    virtual ~Pending() = default;

    /// Moves it on without blocking, and returns whether it is complete.
    virtual bool poll() = 0;
    virtual void wait() = 0;
  };

  virtual ~Communicator() = default;

  /// From 0 to `size() - 1`.
  virtual int rank() const = 0;
  virtual int size() const = 0;

  /// Starts replacing `values`, fp32 or fp64, with their sum over all processes. Each must receive
  /// the same bits. Further calls may come before it is complete.
  virtual std::unique_ptr<Pending> start_sum(const at::Tensor& values) = 0;

  /// Replaces `values`, of any dtype, with those of process `root`.
  virtual void broadcast(const at::Tensor& values, int root) = 0;
};

}  // namespace MEZZO_PUBLIC mezzo
