#include "tasks/registry.h"

#include <ATen/Parallel.h>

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

// LexGLUE's scripts and data sets have it so.
void take_lists_as_paragraphs(const TaskKind& kind, Options& options) {
  if (!kind.options.contains("hierarchical") || options.given.contains("hierarchical") ||
      options.settings.hierarchical || !options.published.contains(options.train_file) ||
      !holds_paragraphs(data_file(options, options.train_file), options.settings.columns)) {
    return;
  }
  log(LogLevel::info,
      message("{}: its texts are lists, so @hierarchical is on", options.train_file.string()));
  options.settings.hierarchical = true;
  options.given.insert("hierarchical");
}

void check_letter_case(const Options& options) {
  if (!options.do_lower_case) return;
  const std::string& source =
      options.tokenizer_name.empty() ? options.model : options.tokenizer_name;
  const Tokenizer tokenizer =
      Tokenizer::from_pretrained(source.empty() ? options.config_name : source);
  const bool lowers = tokenizer.tokenize("The Cat") == tokenizer.tokenize("the cat");
  if (lowers == *options.do_lower_case) return;
  fail(
      "@do_lower_case={} contradicts the tokenizer of {}, which {} letter case. Leave it out, or "
      "choose another model",
      *options.do_lower_case, source, lowers ? "drops" : "keeps");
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
  options.threads = at::get_num_threads();
  if (!options.queries_file.empty() && !kind.options.contains("corpus_file")) {
    fail("{} is part of a folder in BEIR's layout, which only @task=retrieval reads",
         options.queries_file.string());
  }
  check_own_options(options, kind.name, kind.options);
  check_letter_case(options);
  if (!options.train_file.empty()) {
    if (const auto earlier = settings_to_train_on(kind, options))
      continue_settings(options, *earlier);
    take_lists_as_paragraphs(kind, options);
    std::unique_ptr<FileTask> task = kind.make(options, std::nullopt);
    settle_adapter(options, task->model());
    return task;
  }
  const std::optional<Settings> trained = load_own_settings(options);
  if (trained) recall_settings(options, *trained);
  return kind.make(options, trained);
}

}  // namespace mezzo::tasks
