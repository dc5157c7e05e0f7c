#include "train/loop/best_metric.h"

#include <cmath>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/join.h"

namespace mezzo::train {
namespace {

constexpr std::string_view kPrefix = "eval_";

std::string with_prefix(const std::string& metric) {
  if (metric.starts_with(kPrefix)) return metric;
  return std::string(kPrefix) + (metric.empty() ? "loss" : metric);
}

bool measures_error(const std::string& metric) {
  return metric.ends_with("_loss") || metric == "eval_mse" || metric == "eval_perplexity";
}

}  // namespace

BestMetric::BestMetric(const TrainerOptions& options, const nlohmann::json& rehearsal)
    : name_(with_prefix(options.metric_for_best_model)),
      greater_is_better_(options.greater_is_better.value_or(!measures_error(name_))),
      patience_(options.early_stopping_patience) {
  std::vector<std::string> known;
  for (const auto& [name, value] : rehearsal.items()) {
    if (!value.is_number_float()) continue;  // A fact about the records, such as their number.
    if (name == name_) return;
    known.push_back(name.substr(kPrefix.size()));
  }
  fail("@metric_for_best_model {}: this task has no such metric. Pass one of {}",
       options.metric_for_best_model, join(known));
}

bool BestMetric::add(const nlohmann::json& results) {
  const double value = results.at(name_).get<double>();
  const bool improved =
      !std::isnan(value) && (!best_ || (greater_is_better_ ? value > *best_ : value < *best_));
  if (improved) best_ = value;
  // A metric that has never been defined says nothing of whether the model still learns.
  misses_ = improved || !best_ ? 0 : misses_ + 1;
  return improved;
}

}  // namespace mezzo::train
