#pragma once

#include <torch/nn/module.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "core/processes.h"
#include "mezzo/amp/mixed_precision.h"
#include "mezzo/core/errors.h"
#include "tasks/input_notes.h"
#include "tasks/options.h"
#include "tasks/rows.h"

namespace mezzo::tasks {

// The run that a training batch belongs to.
struct Training {
  MixedPrecision& amp;
  // For an Autocast around a forward pass outside `amp`.
  Precision precision;
  bool range_scaling;
  // For random_for_row.
  uint64_t seed;
  int64_t epoch;
  const Processes& processes;
  MicroBatch micro_batch;  // For the last call of amp.backward on these rows.
};

// One evaluation or prediction. While it lasts the model is in evaluation mode, in the run's
// precision, and records no gradients.
class Pass {
 public:
  virtual ~Pass() = default;

  // Calls `run` on the rows 0 to size - 1, a batch at a time and in order. `what` names them in
  // messages: "records". In a rehearsal it stops after the first batch. Several processes each
  // take a run of whole batches, or none, and then join what they found through `processes`.
  //
  // If `run` throws NumericalError, it is replayed to find the layer, and the pass ends.
  virtual void each_batch(std::string_view what, int64_t size,
                          const std::function<void(Rows)>& run) = 0;

  virtual const Processes& processes() const = 0;
};

// Every output of the model in a Pass goes through this.
inline at::Tensor require_finite(at::Tensor outputs) {
  if (!outputs.isfinite().all().item<bool>()) throw NumericalError("an output is not finite");
  return outputs;
}

// By name, without the "eval_" prefix. NaN where a metric is undefined.
using Metrics = std::map<std::string, double>;

// A job with its model and records: records -> batch -> loss -> metric -> prediction.
// Once it is made, all of its input has been read and checked.
class Task {
 public:
  virtual ~Task() = default;

  virtual torch::nn::Module& model() = 0;

  // The number of records. Only for the files that Options named.
  virtual int64_t size(Split split) const = 0;

  // How many training records lost tokens to a length limit.
  virtual int64_t truncated() const = 0;

  // Adds to the object `facts` what the results should say of this file, by name and without the
  // "eval_" prefix: "unlabelled_samples".
  virtual void describe_input(Split /*split*/, nlohmann::json& /*facts*/) const {}

  // About how many tokens this training record brings to a batch.
  virtual int64_t length(int64_t row) const = 0;

  // Adds the gradient of these training records to the next step, with one or more calls of
  // amp.backward. Returns their number of tokens.
  virtual int64_t backward(Rows rows, const Training& training) = 0;

  // If so, `backward` gets the rows of all processes, and otherwise this one's.
  virtual bool divides_batches_itself() const { return false; }

  // Scores the validation records. Gives "loss" and the same other names after a rehearsal too, and
  // draws nothing from LibTorch's generator, which belongs to training.
  virtual Metrics evaluate(Pass& pass) = 0;

  // Comes once before predict, for work such as encoding a corpus.
  virtual void begin_prediction(Pass& /*pass*/) {}

  // A JSON object for each of these test records. Runs within Pass::each_batch.
  virtual std::vector<std::string> predict(Rows rows) = 0;

  // Writes the model, with its weights in *.safetensors, its tokenizer and its Settings.
  virtual void save(const std::filesystem::path& folder) const = 0;

  // What the files add to results and predictions. A task fills it as it is made.
  const InputNotes& notes() const { return notes_; }

 protected:
  InputNotes notes_;
};

}  // namespace mezzo::tasks
