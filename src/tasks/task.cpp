#include "mezzo/train/task.h"

#include <limits>
#include <set>

#include "base/describe.h"
#include "base/fail.h"
#include "mezzo/io/tensor_file.h"
#include "mezzo/train/objective.h"

namespace mezzo {
namespace {

constexpr const char* kTaskWeights = "model.safetensors";

NamedTensors tensors_of(const torch::nn::Module& module) {
  NamedTensors tensors;
  for (const auto& parameter : module.named_parameters()) tensors[parameter.key()] = *parameter;
  for (const auto& buffer : module.named_buffers()) tensors[buffer.key()] = *buffer;
  return tensors;
}

}  // namespace

at::Tensor require_finite(at::Tensor outputs) {
  if (!outputs.isfinite().all().item<bool>()) throw NumericalError("an output is not finite");
  return outputs;
}

Metrics Task::evaluate(EvaluationPass& /*pass*/) {
  fail("the task has validation records, but does not override Task::evaluate");
}

std::vector<std::string> Task::predict(Rows /*rows*/) {
  fail("the task has test records, but does not override Task::predict");
}

void Task::save(const std::filesystem::path& folder) {
  save_tensors(folder / kTaskWeights, tensors_of(model()));
}

void Task::load(const std::filesystem::path& folder) {
  const std::string file = (folder / kTaskWeights).string();
  const NamedTensors stored = load_tensors(file);
  const NamedTensors own = tensors_of(model());
  for (const auto& [name, tensor] : stored) {
    if (!own.contains(name)) fail("{} holds '{}', which the module does not have", file, name);
  }
  for (const auto& [name, tensor] : own) {
    const auto found = stored.find(name);
    if (found != stored.end() && found->second.sizes() == tensor.sizes()) continue;
    fail("{}: the module's '{}' is {}, but the file has {}", file, name, describe(tensor),
         describe(found != stored.end() ? found->second : at::Tensor()));
  }
  for (const auto& [name, tensor] : own) {
    // A copy into a module that is still 16-bit would round the masters.
    const at::Tensor& value = stored.at(name);
    if (tensor.scalar_type() != value.scalar_type())
      tensor.set_data(tensor.to(value.scalar_type()));
    tensor.detach().copy_(value);
  }
}

Metrics mean_scores(EvaluationPass& pass, int64_t size, const std::function<Scores(Rows)>& score) {
  struct Total {
    double sum = 0;
    double labels = 0;
  };
  std::map<std::string, Total> totals{{"loss", {}}};
  pass.each_batch("records", size, [&](Rows rows) {
    auto [loss, means] = score(rows);
    const auto labels = static_cast<double>(loss.count);
    means["loss"] = labels > 0 ? require_finite(loss.sum).item<double>() / labels : 0;
    for (const auto& [name, mean] : means) {
      Total& total = totals[name];
      if (labels > 0) total = {total.sum + mean * labels, total.labels + labels};
    }
  });
  // A process that had no batch does not know the names.
  std::vector<std::string> names;
  names.reserve(totals.size());
  for (const auto& [name, total] : totals) names.push_back(name);
  names = pass.processes().gather(std::move(names));
  Metrics metrics;
  for (const std::string& name : std::set(names.begin(), names.end())) {
    auto [sum, labels] = totals[name];
    pass.processes().add_up(sum, labels);
    metrics[name] = labels > 0 ? sum / labels : std::numeric_limits<double>::quiet_NaN();
  }
  return metrics;
}

}  // namespace mezzo
