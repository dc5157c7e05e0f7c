#pragma once

#include <torch/nn/module.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "mezzo/core/batch.h"
#include "mezzo/core/loss.h"
#include "tasks/options.h"

namespace mezzo::tasks {

// The tokenized records of one file.
class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual int64_t size() const = 0;
  virtual int64_t truncated() const = 0;
  virtual Batch batch(std::span<const int64_t> rows) const = 0;
};

// By name, without the "eval_" prefix. NaN where a metric is undefined.
using Metrics = std::map<std::string, double>;

// Sums one evaluation, a batch at a time.
class Scorer {
 public:
  virtual ~Scorer() = default;

  virtual void add(const Batch& batch, const at::Tensor& outputs) = 0;
  virtual Metrics metrics() const = 0;
};

// A job with its model and records: records -> batch -> loss -> metric -> prediction.
// Once it is made, all of its input has been read and checked.
class Task {
 public:
  virtual ~Task() = default;

  virtual torch::nn::Module& model() = 0;

  // Only for the files that Options named.
  virtual const Dataset& records(Split split) const = 0;

  virtual Loss loss(const Batch& batch) = 0;

  // What a Scorer and predictions() read.
  virtual at::Tensor outputs(const Batch& batch) = 0;

  virtual std::unique_ptr<Scorer> scorer() const = 0;

  // A JSON object for each record.
  virtual std::vector<std::string> predictions(const at::Tensor& outputs) const = 0;

  // Writes the model, its tokenizer and its Settings.
  virtual void save(const std::filesystem::path& folder) const = 0;
};

}  // namespace mezzo::tasks
