#pragma once

#include <torch/nn/module.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "mezzo/amp/mixed_precision.h"
#include "mezzo/core/export.h"
#include "mezzo/core/processes.h"
#include "mezzo/train/rows.h"

namespace MEZZO_PUBLIC mezzo {

/// The run that a training batch belongs to.
struct TrainingContext {
  MixedPrecision& amp;
  uint64_t seed;  ///< With the epoch, for `random_for_row`.
  int64_t epoch;
  const Processes& processes;
  MicroBatch micro_batch{};  ///< For the last call of `amp.backward` on these rows.
};

/// One evaluation or prediction. While it lasts the model is in evaluation mode, in the run's
/// precision, and records no gradients.
class EvaluationPass {
 public:
  virtual ~EvaluationPass() = default;

  /// Calls `run` on the rows 0 to `size - 1`, a batch at a time and in order. `what` names them in
  /// messages: "records". Before training there is a rehearsal, which stops after the first batch.
  /// Several processes each take a run of whole batches, or none, and then join what they found.
  ///
  /// If `run` throws NumericalError, it is replayed to find the layer, and the pass ends.
  virtual void each_batch(std::string_view what, int64_t size,
                          const std::function<void(Rows)>& run) = 0;

  virtual const Processes& processes() const = 0;

  /// For the report's scores by class and confusion matrix. `actual` and `predicted` index
  /// `classes`, with an entry for each record of all processes.
  virtual void show_classes(const std::vector<std::string>& /*classes*/,
                            const std::vector<int64_t>& /*actual*/,
                            const std::vector<int64_t>& /*predicted*/) {}
};

/// For each output of the model in an `EvaluationPass`. Throws NumericalError unless it is finite.
at::Tensor require_finite(at::Tensor outputs);

/// A model with its records, as a `Trainer` sees them. Records go by their numbers, so a task may
/// keep them anywhere. `make_task` builds one from a module, a loss and a way to read batches.
class Task {
 public:
  virtual ~Task() = default;

  virtual torch::nn::Module& model() = 0;

  /// The number of records: 0 for a split that it lacks.
  virtual int64_t size(Split split) const = 0;

  /// Adds the gradient of these training records to the next step, with one or more calls of
  /// `amp.backward`, and returns their number of tokens. For a resumed run to be exact, it must
  /// depend on nothing but its arguments, the weights and LibTorch's generator.
  virtual int64_t backward(Rows rows, const TrainingContext& training) = 0;

  /// If so, `backward` gets the rows of all processes, and otherwise this one's.
  virtual bool divides_batches_itself() const { return false; }

  /// About how many tokens a training record has, or 0 if that is unknown. For `group_by_length`.
  virtual int64_t length(int64_t /*row*/) const { return 0; }

  /// Scores the validation records, with the same names each time. Throws InputError unless it is
  /// overridden, as does `predict`.
  virtual Metrics evaluate(EvaluationPass& pass);

  /// Comes once before `predict`, for work such as encoding a corpus.
  virtual void begin_prediction(EvaluationPass& /*pass*/) {}

  /// A line of output for each of these test records. It runs within `each_batch`.
  virtual std::vector<std::string> predict(Rows rows);

  /// Replaces the test records, which have all been predicted, by the next ones, counted from 0
  /// again. False if there are none.
  virtual bool read_more() { return false; }

  /// Writes the model into a folder that exists. By default that is `model.safetensors`, with its
  /// parameters and buffers.
  virtual void save(const std::filesystem::path& folder);

  /// Gives the model the weights that `save` wrote. Throws InputError, naming a tensor that is
  /// missing, unknown or misshapen.
  virtual void load(const std::filesystem::path& folder);

  /// Whatever else decides the result, such as the version of the data. The report shows it, and a
  /// run resumes only with the same.
  virtual std::map<std::string, std::string> settings() const { return {}; }

  virtual Facts facts(Split /*split*/) const { return {}; }
};

}  // namespace MEZZO_PUBLIC mezzo
