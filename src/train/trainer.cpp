#include "mezzo/train/trainer.h"

#include <ATen/Context.h>

#include <atomic>
#include <ostream>
#include <utility>

#include "base/fail.h"
#include "tasks/file_task.h"
#include "tasks/input/find_data.h"
#include "tasks/registry.h"
#include "tasks/settings/adapter_choice.h"
#include "train/check.h"
#include "train/inference.h"
#include "train/loop/fit.h"
#include "train/resuming/local_checkpoint.h"

namespace mezzo {

// Each part is made on first use, so that a run is refused before any slow work.
class Trainer::Impl {
 public:
  Impl(std::optional<tasks::Options> files, std::shared_ptr<Task> task, TrainerOptions options,
       Callbacks callbacks)
      : files_(std::move(files)),
        task_(std::move(task)),
        options_(std::move(options)),
        callbacks_(std::move(callbacks)) {
    if (!files_ && !task_) fail("a Trainer needs a task");
    options_.validate();
  }

  TrainingResult fit() {
    if (options_.output_dir.empty()) fail("@output_dir is required");
    if (options_.eval_strategy != Strategy::no && !has_validation()) {
      fail("@eval_strategy needs records to score. Pass @validation_file");
    }
    if (std::exchange(has_fitted_, true)) fail("a Trainer fits once. Make another to go on");
    if (files_) tasks::protect_base(*files_, options_.output_dir);
    const bool predicts =
        files_ && (!files_->test_file.empty() || files_->dataset.splits.contains(Split::test));
    std::optional<train::OutputFolder> folder;
    if (Processes(options_.communicator).rank() == 0) {
      folder.emplace(options_.output_dir, options_.overwrite_output_dir, predicts);
    }
    train::Recipe recipe = make_recipe();
    std::optional<train::Resume> resume;
    if (!checkpoint().empty()) resume = train::open_checkpoint(checkpoint(), recipe);
    const std::string id = resume ? resume->run : train::new_run_id();
    if (folder) folder->claim(id, checkpoint());

    Task& trained = task();
    if (pipes_) {
      recipe.checksums.update(pipes_->checksums);
      if (resume) {
        train::check_pipes_continue(resume->recipe, *pipes_, !resume->evaluations.empty(),
                                    checkpoint());
      }
    }
    train::require_same_records(runtime().processes, recipe.checksums);
    TrainingResult result =
        train::fit({trained, runtime(), options_, recipe, resume, id, callbacks_, is_asked_to_stop_,
                    folder ? &*folder : nullptr});
    if (predicts && folder) {
      folder->save_predictions([&](std::ostream& out) { predict(out); });
    } else if (predicts) {
      std::ostream unused(nullptr);
      predict(unused);
    }
    return result;
  }

  void stop() { is_asked_to_stop_ = true; }

  Evaluation evaluate() {
    if (!has_validation()) fail("there are no records to score. Pass @validation_file");
    return train::evaluation_of(train::evaluate(task(), runtime(), options_));
  }

  void predict(std::ostream& out) {
    if (files_ && files_->test_file == io::kStandardInput && !runtime().processes.alone()) {
      fail("@test_file - needs a single process. Pass a file, or start only one");
    }
    if (task().size(Split::test) == 0) fail("there are no records to predict. Pass @test_file");
    train::predict(task(), runtime(), options_, out);
  }

  PrecisionCheck check(int64_t batches) {
    if (batches < 1 || batches > 1'000'000'000) fail("@batches needs a number from 1 to 1e9");
    return train::check(task(), runtime(), options_, batches);
  }

  Task& task() {
    if (is_loaded_) return *task_;
    const train::Runtime& place = runtime();
    if (files_) {
      tasks::find_data(*files_);
      const tasks::Options source = source_of(*files_);
      at::manual_seed(options_.seed);
      pipes_ = train::read_pipes(source, [&] { task_ = tasks::load_task(source); });
      train::require_same_models(place.processes, source);
    } else if (!checkpoint().empty()) {
      task_->load(checkpoint());
    }
    train::place_model(task_->model(), place, options_);
    is_loaded_ = true;
    return *task_;
  }

 private:
  // Empty for a new run.
  const std::filesystem::path& checkpoint() {
    const std::filesystem::path& folder = options_.resume_from_checkpoint;
    if (folder.empty()) return folder;
    if (!checkpoint_) checkpoint_.emplace(folder, Processes(options_.communicator));
    return checkpoint_->folder();
  }

  tasks::Options source_of(const tasks::Options& files) {
    return checkpoint().empty() ? files : train::resumed_task(files, checkpoint());
  }

  bool has_validation() const {
    if (!files_) return task_->size(Split::validation) > 0;
    return !files_->validation_file.empty() || files_->dataset.splits.contains(Split::validation);
  }

  const train::Runtime& runtime() {
    if (runtime_) return *runtime_;
    if (!options_.precision && !checkpoint().empty())
      options_.precision = train::precision_of_run(checkpoint());
    return runtime_.emplace(train::prepare_runtime(options_));
  }

  train::Recipe make_recipe() {
    const train::Runtime& place = runtime();
    train::Recipe recipe =
        train::make_recipe(options_, {to_string(place.precision), to_string(place.eval_precision),
                                      place.processes.size(), place.description});
    if (files_) {
      tasks::Options& files = *files_;
      tasks::find_data(files);
      files.settings.task = tasks::task_of(source_of(files));
      train::add_task(recipe, files, options_);
    } else {
      train::add_task(recipe, task_->size(Split::train), task_->size(Split::validation),
                      task_->settings());
    }
    return recipe;
  }

  std::optional<tasks::Options> files_;  // For one of Mezzo's tasks.
  std::shared_ptr<Task> task_;
  TrainerOptions options_;
  Callbacks callbacks_;
  std::optional<train::Runtime> runtime_;
  std::optional<train::LocalCheckpoint> checkpoint_;
  std::optional<train::Recipe> pipes_;
  std::atomic<bool> is_asked_to_stop_ = false;
  bool is_loaded_ = false;
  bool has_fitted_ = false;
};

Trainer::Trainer(const TaskOptions& task, TrainerOptions options, Callbacks callbacks)
    : impl_(std::make_unique<Impl>(tasks::resolve(task), nullptr, std::move(options),
                                   std::move(callbacks))) {}

Trainer::Trainer(std::shared_ptr<Task> task, TrainerOptions options, Callbacks callbacks)
    : impl_(std::make_unique<Impl>(std::nullopt, std::move(task), std::move(options),
                                   std::move(callbacks))) {}

Trainer::Trainer(Trainer&& other) noexcept = default;
Trainer& Trainer::operator=(Trainer&& other) noexcept = default;
Trainer::~Trainer() = default;

TrainingResult Trainer::fit() {
  return impl_->fit();
}

void Trainer::stop() {
  impl_->stop();
}

Evaluation Trainer::evaluate() {
  return impl_->evaluate();
}

void Trainer::predict(std::ostream& out) {
  impl_->predict(out);
}

PrecisionCheck Trainer::check(int64_t batches) {
  return impl_->check(batches);
}

Task& Trainer::task() {
  return impl_->task();
}

}  // namespace mezzo
