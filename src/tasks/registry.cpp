#include "tasks/registry.h"

#include <filesystem>
#include <format>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "base/fail.h"
#include "io/files/model_source.h"
#include "mezzo/core/log.h"
#include "models/heads/retrieval/sentence_modules.h"
#include "models/loading/stored_model.h"
#include "tasks/file_task.h"
#include "tasks/labels/checkpoint_head.h"
#include "tasks/settings/adapter_choice.h"
#include "tasks/settings/choices.h"
#include "tasks/settings/settings_file.h"

namespace mezzo::tasks {
namespace {

std::vector<TaskKind> task_kinds() {
  return {classification(), regression(), multi_label(), ner(), question_answering(),
          reranking(),      retrieval(),  seq2seq(),     mlm()};
}

std::string choices() {
  std::string text;
  for (const TaskKind& kind : task_kinds())
    text.append(text.empty() ? "" : " or ").append(kind.name);
  return option_name("task", text);
}

TaskKind named_kind(std::string_view name) {
  for (const TaskKind& kind : task_kinds()) {
    if (kind.name == name) return kind;
  }
  fail("this version of Mezzo does not have the task '{}'. Pass {}", name, choices());
}

// Empty if config.json names no head that Mezzo has.
std::string task_of_head(const io::ModelSource& model) {
  const StoredModel stored(model.name());
  if (is_cross_encoder(stored)) return reranking().name;
  const Config& config = stored.config();
  for (const TaskKind& kind : task_kinds()) {
    if (kind.recognises != nullptr && kind.recognises(config)) return kind.name;
  }
  return "";
}

// Modules come before the head, which sentence-transformers may leave in config.json.
std::string task_of_model(const io::ModelSource& model) {
  if (const std::optional<Settings> trained = load_settings(model)) return trained->task;
  std::string by_head = task_of_head(model);
  // An adapter's head comes before the modules of its base.
  if (model.is_adapter() && !by_head.empty() && by_head != mlm().name) return by_head;
  try {
    model.find("modules.json");
  } catch (const InputError&) {
    // Offline, the cache may not know. A head that was trained for a task settles it then.
    if (by_head.empty() || by_head == mlm().name) throw;
    return by_head;
  }
  return is_sentence_model(model) ? retrieval().name : by_head;
}

std::optional<Settings> settings_to_train_on(const TaskKind& kind, const Options& options) {
  if (options.model.empty()) return std::nullopt;
  try {
    return load_own_settings(options);
  } catch (const InputError&) {
    // A fault in the records comes before a model that cannot be reached.
    if (std::error_code ignored; !std::filesystem::is_directory(options.model, ignored)) {
      kind.make(options, std::nullopt);
    }
    throw;
  }
}

}  // namespace

std::string task_of(const Options& options) {
  if (!options.settings.task.empty()) return options.settings.task;
  if (options.model.empty()) fail("@task is missing. Pass {}", choices());
  std::string task = task_of_model(io::ModelSource(options.model));
  // A masked language model is where the training of every task starts.
  if (task.empty() || (task == mlm().name && !options.train_file.empty())) {
    fail("@task is missing, and {} does not settle it by its head or its modules. Pass {}",
         options.model, choices());
  }
  if (!options.train_file.empty()) {
    log(LogLevel::info, message("{} is a model for @task={}", options.model, task));
  }
  return task;
}

std::unique_ptr<FileTask> load_task(Options options) {
  const TaskKind kind = named_kind(task_of(options));
  options.settings.task = kind.name;
  check_own_options(options, kind.name, kind.options);
  if (!options.train_file.empty()) {
    if (const auto earlier = settings_to_train_on(kind, options))
      continue_settings(options, *earlier);
    std::unique_ptr<FileTask> task = kind.make(options, std::nullopt);
    settle_adapter(options, task->model());
    return task;
  }
  const std::optional<Settings> trained = load_own_settings(options);
  if (trained) recall_settings(options, *trained);
  return kind.make(options, trained);
}

}  // namespace mezzo::tasks
