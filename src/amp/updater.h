#pragma once

#include <torch/nn/module.h>

#include <memory>
#include <vector>

#include "amp/gradients.h"
#include "amp/state_reader.h"
#include "mezzo/amp/master_weights.h"
#include "mezzo/amp/optimizer.h"

namespace mezzo::amp {

// An optimizer and its state.
class Updater {
 public:
  virtual ~Updater() = default;

  // Before the schedule.
  virtual double learning_rate() const = 0;

  // Steps along `gradients`, at least one, times `grad_factor`, at learning_rate() times
  // `rate_factor`.
  virtual void update(const std::vector<Gradient>& gradients, double grad_factor,
                      double rate_factor) = 0;

  // Its moments, under "OPTIMIZER/PARAMETER/MOMENT".
  virtual void save(const MasterWeights& /*masters*/, NamedTensors& /*state*/) const {}
  virtual void load(const MasterWeights& /*masters*/, StateReader& /*state*/) {}
};

// `masters` are those of `module`. Throws InputError if a setting is out of range.
std::unique_ptr<Updater> make_updater(const OptimizerChoice& choice, const MasterWeights& masters,
                                      const torch::nn::Module& module);

}  // namespace mezzo::amp
