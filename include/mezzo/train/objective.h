#pragma once

#include <torch/nn/module.h>

#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "mezzo/core/batch.h"
#include "mezzo/core/errors.h"
#include "mezzo/core/export.h"
#include "mezzo/core/loss.h"
#include "mezzo/train/task.h"

namespace MEZZO_PUBLIC mezzo {

/// Records that are read a batch at a time, from wherever they are.
template <class Input = Batch>
struct Dataset {
  int64_t size = 0;
  /// Must give the same for the same rows, apart from what it draws from LibTorch's generator.
  std::function<Input(Rows)> read{};
  std::string version{};  ///< Anything that changes with the records. A resume compares it.
};

/// What one validation batch came to.
struct Scores {
  Loss loss;
  Metrics means{};  ///< Over the labels that `loss` counts.
};

/// What to train a module on. `Input` is whatever a batch of yours is.
template <class Input = Batch>
struct Objective {
  Dataset<Input> train{};
  Dataset<Input> validation{};
  std::function<Loss(const Input&)> loss{};     ///< See `MixedPrecision::backward`.
  std::function<Scores(const Input&)> score{};  ///< For validation. Default: the loss alone.
};

/// The means of `score` over the labels of all batches and processes, with the loss as `loss`.
Metrics mean_scores(EvaluationPass& pass, int64_t size, const std::function<Scores(Rows)>& score);

/// The task that `make_task` makes. Derive from it to save in another way, or to predict.
template <class Input = Batch>
class ObjectiveTask : public Task {
 public:
  /// Throws InputError without a module or a loss, or if records have no `read`.
  ObjectiveTask(std::shared_ptr<torch::nn::Module> module, Objective<Input> objective)
      : module_(std::move(module)), objective_(std::move(objective)) {
    const auto can_read = [](const Dataset<Input>& data) { return data.size == 0 || data.read; };
    if (!module_ || !objective_.loss || !can_read(objective_.train) ||
        !can_read(objective_.validation)) {
      throw InputError("a task needs a module, a loss, and a read for each data set with records");
    }
  }

  torch::nn::Module& model() override { return *module_; }

  int64_t size(Split split) const override {
    if (split == Split::test) return 0;
    return split == Split::train ? objective_.train.size : objective_.validation.size;
  }

  /// A record counts as one token, unless `Input` is a `Batch`.
  int64_t backward(Rows rows, const TrainingContext& training) override {
    const Input input = objective_.train.read(rows);
    training.amp.backward([&] { return objective_.loss(input); }, training.micro_batch);
    if constexpr (std::same_as<Input, Batch>) {
      return input.packing.tokens();
    } else {
      return std::ssize(rows);
    }
  }

  Metrics evaluate(EvaluationPass& pass) override {
    return mean_scores(pass, objective_.validation.size, [&](Rows rows) {
      const Input input = objective_.validation.read(rows);
      return objective_.score ? objective_.score(input) : Scores{objective_.loss(input)};
    });
  }

  std::map<std::string, std::string> settings() const override {
    std::map<std::string, std::string> versions{
        {"train.version", objective_.train.version},
        {"validation.version", objective_.validation.version}};
    std::erase_if(versions, [](const auto& entry) { return entry.second.empty(); });
    return versions;
  }

 private:
  std::shared_ptr<torch::nn::Module> module_;
  Objective<Input> objective_;
};

template <class Input = Batch>
std::shared_ptr<Task> make_task(std::shared_ptr<torch::nn::Module> module,
                                Objective<Input> objective) {
  return std::make_shared<ObjectiveTask<Input>>(std::move(module), std::move(objective));
}

}  // namespace MEZZO_PUBLIC mezzo
