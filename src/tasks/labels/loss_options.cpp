#include "tasks/labels/loss_options.h"

#include <ATen/ops/tensor.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/fail.h"
#include "base/join.h"
#include "io/strings/string_utils.h"

namespace mezzo::tasks {
namespace {

// A class that is not named has the weight 1.
std::vector<double> named_weights(std::string_view list, const std::vector<std::string>& classes) {
  constexpr double kLargestWeight = 1e9;
  std::vector<double> weights(classes.size(), 1);
  for (const std::string_view entry : split(list, ",")) {
    const size_t sign = entry.rfind('=');
    const double weight = sign == std::string_view::npos
                              ? -1
                              : parse_number(trim(entry.substr(sign + 1))).value_or(-1);
    if (weight < 0 || weight > kLargestWeight) {
      fail(
          "@class_weights takes balanced, or a list such as spam=5,ham=1 with weights from 0 to "
          "1e9; not {}",
          excerpt(entry));
    }
    const std::string_view name = trim(entry.substr(0, sign));
    const auto found = std::ranges::find(classes, name);
    if (found == classes.end())
      fail("@class_weights names {}, but the classes are {}", excerpt(name), join(classes, 20));
    weights[found - classes.begin()] = weight;
  }
  return weights;
}

}  // namespace

CrossEntropyOptions loss_options(const Options& options, const FileLabels& training,
                                 const LabelReading& reading) {
  CrossEntropyOptions loss{.label_smoothing = options.label_smoothing_factor};
  if (options.class_weights.empty()) return loss;
  const std::vector<std::string>& classes = reading.names;
  std::vector<double> counts(classes.size());
  for (const auto& [label, id] : reading.ids)
    counts[id] += static_cast<double>(training.uses.at(label).in_run);
  std::vector<double> weights;
  if (options.class_weights == "balanced") {
    for (const double count : counts) weights.push_back(count > 0 ? 1 / count : 0);
  } else {
    weights = named_weights(options.class_weights, classes);
  }
  const double total = std::inner_product(counts.begin(), counts.end(), weights.begin(), 0.0);
  if (total == 0) fail("@class_weights gives every training label the weight 0");
  loss.class_weights =
      at::tensor(weights, at::kDouble) * (std::reduce(counts.begin(), counts.end()) / total);
  return loss;
}

}  // namespace mezzo::tasks
