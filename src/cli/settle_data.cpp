#include "cli/settle_data.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/fail.h"
#include "base/letter_case.h"

namespace mezzo::cli {
namespace {

constexpr auto kGlueTasks = std::to_array<std::string_view>(
    {"cola", "mnli", "mrpc", "qnli", "qqp", "rte", "sst2", "stsb", "wnli"});

// The `datasets` library's names for reading plain files.
bool is_builder(const std::string& name) {
  return name == "json" || name == "csv" || name == "parquet" || name == "text";
}

// run_glue.py takes a task of GLUE, and run_ner.py the start of a column's name.
void settle_task_name(Draft& draft) {
  TaskOptions& task = draft.command.task;
  const std::string name = ascii_lower(draft.task_name);
  if (name.empty()) return;
  if (std::ranges::count(kGlueTasks, name) > 0) {
    if (task.task.empty()) task.task = name == "stsb" ? "regression" : "classification";
    if (task.dataset_name.empty()) task.dataset_name = "nyu-mll/glue";
    if (task.dataset_config_name.empty()) task.dataset_config_name = name;
  } else if (task.task != "ner") {
    fail("--task_name needs a task of GLUE, such as sst2, or else --task ner; not '{}'",
         draft.task_name);
  } else if (name != "ner" && task.columns.label.empty()) {
    task.columns.label = name + "_tags";
  }
}

// As Tevatron passes them.
void settle_builders(Draft& draft) {
  TaskOptions& task = draft.command.task;
  if (is_builder(task.corpus_name)) task.corpus_name.clear();
  if (is_builder(task.dataset_name)) task.dataset_name.clear();
  if (task.dataset_name.empty() && task.train_split_name == "train") task.train_split_name.clear();
  if (draft.dataset_path.empty()) return;
  if (!task.dataset_name.empty()) {
    fail(
        "--dataset_path names a local file, so --dataset_name can be only json, csv, parquet or "
        "text");
  }
  if (draft.command.takes_training_flags()) {
    task.train_file = draft.dataset_path;
  } else {
    (draft.command.verb == Verb::predict ? task.test_file : task.validation_file) =
        draft.dataset_path;
  }
}

// One of the three kinds of records.
struct Source {
  bool is_set() const { return !file.empty() || !split.empty(); }

  void clear() const {
    file.clear();
    split.clear();
  }

  // False if there is neither a file nor a data set.
  bool want(const TaskOptions& task, const std::string& usual_split) const {
    if (!is_set() && !task.dataset_name.empty()) {
      split = usual_split +
              (task.dataset_config_name == "mnli" && usual_split != "train" ? "_matched" : "");
    }
    return is_set();
  }

  std::filesystem::path& file;
  std::string& split;
};

}  // namespace

void settle_data(const FlagSet& flags, Draft& draft, Problems& problems) {
  problems.attempt([&] { settle_task_name(draft); });
  problems.attempt([&] { settle_builders(draft); });
  TaskOptions& task = draft.command.task;
  const Source training{task.train_file, task.train_split_name};
  const Source validation{task.validation_file, task.validation_split_name};
  const Source test{task.test_file, task.test_split_name};
  const auto require = [&](const Source& source, const std::string& split) {
    if (!source.want(task, split))
      problems.attempt([&] { flags.refuse_without("--" + split + "_file"); });
  };
  if (draft.command.verb == Verb::evaluate) require(validation, "validation");
  if (draft.command.verb == Verb::predict) require(test, "test");
  if (!draft.command.takes_training_flags()) return;
  require(training, "train");

  // As in Transformers, an --eval_strategy wins over --do_eval False.
  const bool has_strategy = draft.command.trainer.eval_strategy != Strategy::no;
  if (has_strategy || draft.do_eval == true) {
    problems.attempt([&] {
      if (validation.want(task, "validation")) return;
      fail("{} needs records to score. Pass --validation_file",
           has_strategy ? "--eval_strategy" : "--do_eval");
    });
  } else if (draft.do_eval == false) {
    validation.clear();
  }
  if (draft.do_predict == true && !test.want(task, "test")) {
    problems.attempt([] { fail("--do_predict needs records to predict. Pass --test_file"); });
  }
  if (draft.do_predict == false || draft.command.verb == Verb::check) test.clear();
}

}  // namespace mezzo::cli
