#include "tasks/registry.h"

#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "io/files/model_source.h"
#include "tasks/job_flags.h"
#include "tasks/settings_file.h"
#include "tasks/task.h"

namespace mezzo::tasks {
namespace {

std::vector<Job> jobs() {
  return {classification(), regression(), multi_label(), ner(), retrieval(), seq2seq(), mlm()};
}

std::string choices() {
  std::string text;
  for (const Job& job : jobs()) text += std::string(text.empty() ? "--task " : " or ") + job.name;
  return text;
}

Job named_job(std::string_view name) {
  for (const Job& job : jobs()) {
    if (job.name == name) return job;
  }
  if (name.empty()) fail("--task is missing, and the task is never guessed. Pass {}", choices());
  fail("this version of Mezzo does not have the task '{}'. Pass {}", name, choices());
}

Job job_of_config(const io::ModelSource& model) {
  const Config config = Config::read(model.require("config.json"));
  for (const Job& job : jobs()) {
    if (job.recognises != nullptr && job.recognises(config)) return job;
  }
  fail("{} has no mezzo.json, and its config.json does not settle its task. Pass {}", model.name(),
       choices());
}

std::unique_ptr<Task> make_for(const Job& job, Options options, std::optional<Settings> trained) {
  check_job_flags(options, job.name, job.flags);
  options.settings.task = job.name;
  if (trained && trained->task != job.name) trained.reset();
  if (trained) recall_settings(options, *trained);
  return job.make(options, trained);
}

// A Hub model is not asked for its settings, since the records are to be read before any download.
std::unique_ptr<Task> make_for_training(const Job& job, Options options) {
  if (std::error_code ignored; std::filesystem::is_directory(options.model, ignored)) {
    const std::optional<Settings> earlier = load_settings(io::ModelSource(options.model));
    if (earlier && earlier->task == job.name) continue_settings(options, *earlier);
  }
  return make_for(job, std::move(options), std::nullopt);
}

}  // namespace

std::unique_ptr<Task> make_task(const Options& options) {
  const std::string& name = options.settings.task;
  if (!options.train_file.empty()) return make_for_training(named_job(name), options);

  const io::ModelSource model(options.model);
  const std::optional<Settings> trained = load_settings(model);
  if (!name.empty()) return make_for(named_job(name), options, trained);
  return make_for(trained ? named_job(trained->task) : job_of_config(model), options, trained);
}

}  // namespace mezzo::tasks
