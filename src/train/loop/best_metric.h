#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <nlohmann/json_fwd.hpp>

#include "mezzo/train/trainer_options.h"
#include "train/loop/plateaus.h"

namespace mezzo::train {

// Follows one metric through a run's evaluations, whose results are as eval_results.json has them.
class BestMetric {
 public:
  // Throws InputError, listing the metrics of `rehearsal`, unless the chosen one is among them.
  BestMetric(const TrainerOptions& options, const nlohmann::json& rehearsal);

  // Whether `results` beat all earlier ones. A tie does not, nor does an undefined metric.
  bool add(const nlohmann::json& results);

  bool out_of_patience() const { return patience_ && misses_ >= *patience_; }

  // With its "eval_".
  const std::string& name() const { return name_; }
  int64_t plateaus() const { return plateaus_ ? plateaus_->count() : 0; }

 private:
  std::string name_;
  bool greater_is_better_;
  std::optional<int64_t> patience_;
  std::optional<double> best_;
  int64_t misses_ = 0;  // Since the best.
  std::optional<Plateaus> plateaus_;
};

}  // namespace mezzo::train
