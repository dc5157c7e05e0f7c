#pragma once

#include <memory>
#include <optional>
#include <string>

#include "mezzo/models/config.h"
#include "tasks/settings/options.h"

namespace mezzo::tasks {

class FileTask;

// The task that `options` names, or else the one that the model was made for. Throws InputError if
// that is in doubt.
std::string task_of(const Options& options);

// Reads the records before it loads, and perhaps downloads, the model's weights.
std::unique_ptr<FileTask> load_task(Options options);

// What each kind's file defines.
struct TaskKind {
  const char* name;
  // Those that it reads, of the options that Options::given may hold.
  OptionNames options;
  // `trained` is set if Mezzo trained the model for this task and it is now evaluated or run.
  // `options.settings` then already has its kTaskSettings, wherever no option overrides them.
  std::unique_ptr<FileTask> (*make)(const Options& options, const std::optional<Settings>& trained);
  // Whether a Transformers config.json leaves no doubt that its model is for this task. May be
  // null.
  bool (*recognises)(const Config& config);
};

TaskKind classification();
TaskKind regression();
TaskKind multi_label();
TaskKind ner();
TaskKind question_answering();
TaskKind reranking();
TaskKind retrieval();
TaskKind seq2seq();
TaskKind mlm();

}  // namespace mezzo::tasks
