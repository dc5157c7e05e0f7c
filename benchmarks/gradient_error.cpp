// Mezzo's side of precision.py. It takes the words of a `mezzo train` command, and prints as JSON
// how far each 16-bit gradient of the first batches is from the fp32 one, with dropout off.

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <torch/types.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>
#include <string>
#include <vector>

#include "cli/command_line.h"
#include "core/layer_watch.h"
#include "mezzo/amp/mixed_precision.h"
#include "mezzo/io/records.h"
#include "tasks/file_task.h"
#include "tasks/registry.h"

namespace mezzo {
namespace {

using Json = nlohmann::json;
using Gradients = std::map<std::string, at::Tensor>;

// Those of the first step that the loss scaler lets through; empty if there is none.
Gradients first_gradients(Task& task, Rows rows, Precision precision, bool range_scaling) {
  MixedPrecision amp(
      task.model(),
      {.precision = precision, .optimizer = SGD{.lr = 0}, .range_scaling = range_scaling});
  try {
    for (;;) {
      task.backward(rows, {amp, /*seed=*/0, /*epoch=*/0, Processes()});
      Gradients gradients;
      for (const auto& parameter : task.model().named_parameters()) {
        if (parameter->grad().defined()) {
          gradients[parameter.key()] = parameter->grad() / amp.loss_scale();
        }
      }
      const StepResult step = amp.step();
      if (step.applied) return gradients;
      if (step.skip_reason != SkipReason::overflow) return {};
    }
  } catch (const NumericalError&) {
    return {};
  }
}

// Relative errors in the 2-norm: of the whole gradient, and of the worst matrix.
Json errors(const Gradients& actual, const Gradients& exact) {
  if (actual.empty()) return nullptr;
  const auto norm = [](const at::Tensor& x) { return x.to(at::kDouble).norm().item<double>(); };
  double all_errors = 0;
  double all_sizes = 0;
  double worst = 0;
  for (const auto& [name, gradient] : exact) {
    const double error = norm(actual.at(name) - gradient);
    const double size = norm(gradient);
    all_errors = std::hypot(all_errors, error);
    all_sizes = std::hypot(all_sizes, size);
    if (gradient.dim() > 1 && size > 0) worst = std::max(worst, error / size);
  }
  return {{"whole", all_errors / all_sizes}, {"worst", worst}};
}

// Keeps the largest magnitude that any layer reads or writes.
class LargestActivation {
 public:
  explicit LargestActivation(const torch::nn::Module& model)
      : watch_([this, parameters = model.named_parameters()](const LayerCall& call) {
          auto size = call.output.abs().max().item<double>();
          if (call.input.data.defined()) {
            size = std::max(size, call.input.widen().abs().max().item<double>());
          }
          if (size <= size_) return;
          size_ = size;
          for (const auto& parameter : parameters) {
            if (parameter->is_alias_of(call.weight)) layer_ = parameter.key();
          }
        }) {}

  Json json() const { return {{"size", size_}, {"layer", layer_.substr(0, layer_.rfind('.'))}}; }

 private:
  double size_ = 0;
  std::string layer_;
  LayerWatch watch_;
};

// The first training records, for Transformers to be run on; none if agreement.py lacks the job.
Json first_records(const tasks::Options& job) {
  constexpr size_t kCount = 16;
  const tasks::Settings& settings = job.settings;
  Json records = Json::array();
  if (settings.task == "seq2seq") {
    const TextColumns fields{
        .text = job.given.contains("source_lang") ? settings.source_lang : "",
        .label = job.given.contains("target_lang") ? settings.target_lang : ""};
    for (const Translation& row : read_translations(job.train_file, fields).rows) {
      records.push_back({{"source", row.source}, {"target", row.targets.front()}});
    }
  } else if (settings.task == "classification" && !settings.hierarchical) {
    for (const LabelledText& row : read_labelled_texts(job.train_file, settings.columns).rows) {
      records.push_back({{"text", row.text}, {"label", row.label}});
      if (row.text_pair) records.back()["text_pair"] = *row.text_pair;
    }
  } else if (settings.task == "ner") {
    for (const TaggedSentence& row : read_tagged_sentences(job.train_file, settings.columns).rows) {
      if (!row.words.empty()) records.push_back({{"tokens", row.words}, {"ner_tags", row.tags}});
    }
  }
  if (records.size() > kCount) records.erase(records.begin() + kCount, records.end());
  return records;
}

Json measure_batch(Task& task, Rows rows) {
  Json result;
  Gradients exact;
  {
    const LargestActivation largest(task.model());
    exact = first_gradients(task, rows, Precision::fp32, false);
    result["largest_activation"] = largest.json();
  }
  if (exact.empty()) throw NumericalError("a batch has no finite gradient even in fp32");
  result["plain fp16"] = errors(first_gradients(task, rows, Precision::fp16, false), exact);
  result["bf16"] = errors(first_gradients(task, rows, Precision::bf16, false), exact);
  result["range-scaled fp16"] = errors(first_gradients(task, rows, Precision::fp16, true), exact);
  result["int16"] = errors(first_gradients(task, rows, Precision::int16, true), exact);
  return result;
}

Json measure(const cli::Command& command) {
  // One batch says little about a model with ReLUs: a single flipped gate can be most of its error.
  constexpr int64_t kBatches = 5;
  at::set_num_threads(command.trainer.threads.value_or(at::get_num_threads()));
  at::manual_seed(command.trainer.seed);
  const tasks::Options options = tasks::resolve(command.task);
  const auto task = tasks::load_task(options);
  task->model().eval();

  Json result{{"records", first_records(options)}};
  const int64_t size = command.trainer.per_device_train_batch_size;
  const int64_t end = std::min(kBatches * size, task->size(Split::train));
  for (int64_t first = 0; first < end; first += size) {
    std::vector<int64_t> rows(std::min(size, end - first));
    std::iota(rows.begin(), rows.end(), first);
    result["batches"].push_back(measure_batch(*task, rows));
  }
  return result;
}

}  // namespace
}  // namespace mezzo

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  std::cout << mezzo::measure(mezzo::cli::parse_command_line(words)) << '\n';
} catch (const std::exception& error) {
  std::cerr << "gradient_error: " << error.what() << '\n';
  if (dynamic_cast<const mezzo::InputError*>(&error) != nullptr) return 2;
  return dynamic_cast<const mezzo::NumericalError*>(&error) != nullptr ? 3 : 1;
}
