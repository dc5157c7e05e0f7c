#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "mezzo/train/task.h"
#include "tasks/input/input_notes.h"
#include "tasks/rows.h"
#include "tasks/settings/options.h"

namespace mezzo::tasks {

// One of Mezzo's own tasks. Once it is made, all of its files have been read and checked. `save`
// writes a Transformers folder, with the tokenizer and the Settings.
class FileTask : public Task {
 public:
  int64_t size(Split split) const final { return splits_.contains(split) ? records(split) : 0; }
  std::vector<std::string> predict(Rows rows) final;
  Facts facts(Split split) const final;
  void load(const std::filesystem::path& folder) override;

  // These are asked only about the files that Options named.
  virtual int64_t records(Split split) const = 0;
  virtual void describe_input(Split /*split*/, Facts& /*facts*/) const {}

  // How many training records lost tokens to a length limit.
  virtual int64_t truncated() const = 0;

  // A JSON object for each of these test records.
  virtual std::vector<std::string> predictions(Rows rows) = 0;

 protected:
  explicit FileTask(const Options& options);

  // What the files add to results and predictions. A task fills it as it is made.
  InputNotes notes_;

 private:
  std::set<Split> splits_;
};

}  // namespace mezzo::tasks
