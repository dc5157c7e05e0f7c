#pragma once

#include <memory>
#include <vector>

#include "amp/gradients/gradients.h"
#include "amp/state_reader.h"
#include "mezzo/amp/master_weights.h"
#include "mezzo/amp/optimizer.h"

namespace mezzo::amp {

// An optimizer with its state for one module's masters.
class BoundOptimizer {
 public:
  virtual ~BoundOptimizer() = default;

  // Before the schedule.
  virtual double learning_rate() const = 0;

  // Steps along `gradients`, at least one, times `grad_factor`, at learning_rate() times
  // `rate_factor`.
  virtual void update(const std::vector<Gradient>& gradients, double grad_factor,
                      double rate_factor) = 0;

  // Its moments, under "OPTIMIZER/PARAMETER/MOMENT".
  virtual void save(NamedTensors& /*state*/) const {}
  virtual void load(StateReader& /*state*/) {}
};

// `masters` must outlive the result. Both throw InputError if a setting is out of range.
std::unique_ptr<BoundOptimizer> bind_optimizer(const OptimizerChoice& choice,
                                               const MasterWeights& masters);
std::unique_ptr<BoundOptimizer> bind_stock(std::shared_ptr<torch::optim::Optimizer> optimizer,
                                           const MasterWeights& masters);

}  // namespace mezzo::amp
