#pragma once

#include <optional>
#include <string>

#include <nlohmann/json_fwd.hpp>
#include "mezzo/core/device.h"
#include "mezzo/core/precision.h"
#include "mezzo/core/processes.h"
#include "mezzo/train/task.h"
#include "mezzo/train/trainer_options.h"
#include "tasks/settings/options.h"

namespace mezzo::train {

// Where and how a model runs.
struct Runtime {
  Precision precision;
  Precision eval_precision;
  std::optional<Gpu> gpu;
  Processes processes;
  std::string description;  // "fp16 with range scaling on 2 threads (...)".
};

// Also sets the number of threads. Throws InputError if the machine lacks what was asked for, or if
// the processes would differ.
Runtime prepare_runtime(const TrainerOptions& options);

// Throws InputError if the processes have loaded different commits of a model.
void require_same_models(const Processes& processes, const tasks::Options& task);

// The same for the checksums of their files, by option.
void require_same_records(const Processes& processes, const nlohmann::json& checksums);

// Moves the model to the device, and logs how it will run.
void place_model(torch::nn::Module& model, const Runtime& runtime, const TrainerOptions& options);

}  // namespace mezzo::train
