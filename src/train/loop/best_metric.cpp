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

// LexGLUE's scripts have micro-f1 and macro-f1. With one label a record, the first is the accuracy.
std::string result_name(std::string metric, const nlohmann::json& results) {
  if (metric.starts_with(kPrefix)) metric.erase(0, kPrefix.size());
  if (results.contains(std::string(kPrefix) + metric)) return std::string(kPrefix) + metric;
  if (metric == "matthews_correlation") metric = "matthews";
  if (metric == "spearmanr") metric = "spearman";
  if (metric == "micro-f1" || metric == "macro-f1") {
    metric[metric.find('-')] = '_';
    if (results.contains("eval_lexglue_" + metric)) metric.insert(0, "lexglue_");
    if (metric == "micro_f1") metric = "accuracy";
  }
  return std::string(kPrefix) + (metric.empty() ? "loss" : metric);
}

bool measures_error(const std::string& metric) {
  return metric.ends_with("_loss") || metric == "eval_mse" || metric == "eval_perplexity";
}

}  // namespace

BestMetric::BestMetric(const TrainerOptions& options, const nlohmann::json& rehearsal)
    : name_(result_name(options.metric_for_best_model, rehearsal)),
      greater_is_better_(options.greater_is_better.value_or(!measures_error(name_))),
      patience_(options.early_stopping_patience) {
  if (options.lr_scheduler_type == Decay::reduce_lr_on_plateau)
    plateaus_.emplace(options.lr_scheduler_kwargs, greater_is_better_);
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
  if (plateaus_) plateaus_->add(value);
  const bool improved =
      !std::isnan(value) && (!best_ || (greater_is_better_ ? value > *best_ : value < *best_));
  if (improved) best_ = value;
  // A metric that has never been defined says nothing of whether the model still learns.
  misses_ = improved || !best_ ? 0 : misses_ + 1;
  return improved;
}

}  // namespace mezzo::train
