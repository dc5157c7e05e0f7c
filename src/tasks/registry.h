#pragma once

#include <memory>
#include <optional>
#include <string>

#include "models/config.h"
#include "tasks/options.h"

namespace mezzo::tasks {

class Task;

// The task that `options` names, or else the one that the model was made for. Throws InputError if
// that is in doubt.
std::string task_of(const Options& options);

// Reads the records before it loads, and perhaps downloads, the model's weights.
std::unique_ptr<Task> make_task(Options options);

// What each job's file defines.
struct Job {
  const char* name;
  // Those that it reads, of the flags that Options::given may hold.
  FlagNames flags;
  // `trained` is set if Mezzo trained the model for this job and it is now evaluated or run.
  // `options.settings` then already has its kTaskSettings, wherever no flag overrides them.
  std::unique_ptr<Task> (*make)(const Options& options, const std::optional<Settings>& trained);
  // Whether a Transformers config.json leaves no doubt that its model does this job. May be null.
  bool (*recognises)(const Config& config);
};

Job classification();
Job regression();
Job multi_label();
Job ner();
Job retrieval();
Job seq2seq();
Job mlm();

}  // namespace mezzo::tasks
