#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "mezzo/core/communicator.h"
#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

/// Collectives on small values, built from a `Communicator`'s two. Without one, this process is
/// alone and each returns what it was given.
class Processes {
 public:
  explicit Processes(std::shared_ptr<Communicator> communicator = nullptr)
      : communicator_(communicator && communicator->size() > 1 ? std::move(communicator)
                                                               : nullptr) {}

  const std::shared_ptr<Communicator>& communicator() const { return communicator_; }
  bool alone() const { return !communicator_; }
  int rank() const { return alone() ? 0 : communicator_->rank(); }
  int size() const { return alone() ? 1 : communicator_->size(); }

  /// This process's run of `items`. The runs follow the ranks, and the first are the longer ones.
  struct Share {
    int64_t begin;
    int64_t size;
  };
  Share share_of(int64_t items) const;

  /// Replaces each value with its sum over the processes.
  template <class... Doubles>
  void add_up(Doubles&... values) const {
    const std::vector<double> totals = sum({values...});
    auto total = totals.begin();
    ((values = *total++), ...);
  }
  std::vector<double> sum(std::vector<double> values) const;

  /// Every process's rows, in the order of the ranks. Only the number of rows may differ.
  at::Tensor gather(const at::Tensor& rows) const;
  std::vector<std::string> gather(std::vector<std::string> texts) const;

 private:
  std::shared_ptr<Communicator> communicator_;
};

}  // namespace MEZZO_PUBLIC mezzo
