#include "train/resuming/recipe.h"

#include <algorithm>
#include <array>
#include <format>
#include <ranges>
#include <set>
#include <string_view>
#include <system_error>
#include <utility>
#include <variant>
#include <vector>

#include "base/fail.h"
#include "base/join.h"
#include "base/letter_case.h"
#include "io/files/checksum.h"
#include "mezzo/core/log.h"
#include "tasks/input/record_file.h"

namespace mezzo::train {
namespace {

using nlohmann::json;

constexpr int kRecipeVersion = 2;

constexpr std::string_view kEvalPrecision = "the evaluations' precision";

// A run may be made longer, and its model comes from the checkpoint.
constexpr auto kMayChange = std::to_array<std::string_view>(
    {"max_steps", "num_train_epochs", "model_name_or_path", "config_name", "tokenizer_name"});

constexpr auto kOfDivision = std::to_array<std::string_view>(
    {"processes", "per_device_train_batch_size", "gradient_accumulation_steps"});

constexpr auto kOfEvaluation = std::to_array<std::string_view>(
    {"validation_file", "corpus_file", "max_eval_samples", "num_beams", "val_max_target_length",
     "per_device_eval_batch_size", "generation_max_length", "generation_config", kEvalPrecision,
     "validation.size", "validation.version"});

constexpr auto kInputs =
    std::to_array<std::pair<std::string_view, std::filesystem::path tasks::Options::*>>(
        {{"train_file", &tasks::Options::train_file},
         {"validation_file", &tasks::Options::validation_file},
         {"corpus_file", &tasks::Options::corpus_file},
         {"queries_file", &tasks::Options::queries_file}});

// Those that a model trained by Mezzo passes on to its next run.
json inheritable_settings(const tasks::Settings& settings) {
  json all{{"max_seq_length", settings.max_seq_length}};
  for (const tasks::TaskSetting& setting : tasks::kTaskSettings) {
    setting.visit([&](auto member) { all[setting.name] = settings.*member; });
  }
  return all;
}

json task_settings(const tasks::Options& task) {
  json all{{"task", task.settings.task}};
  const auto add_if_set = [&](const char* option, const auto& value, const auto& unset) {
    if (value != unset) all[option] = value;
  };
  add_if_set("model_name_or_path", task.model, "");
  add_if_set("config_name", task.config_name, "");
  add_if_set("tokenizer_name", task.tokenizer_name, "");
  add_if_set("max_train_samples", task.max_train_samples.value_or(0), 0);
  add_if_set("max_eval_samples", task.max_eval_samples.value_or(0), 0);
  add_if_set("text_column_name", task.settings.columns.text, "");
  add_if_set("text_pair_column_name", task.settings.columns.text_pair, "");
  add_if_set("label_column_name", task.settings.columns.label, "");
  add_if_set("class_names", task.class_names, "");
  add_if_set("label_smoothing_factor", task.label_smoothing_factor, 0);
  add_if_set("class_weights", task.class_weights, "");
  if (const auto& lora = task.lora) {
    all["lora"] = true;
    add_if_set("lora_r", lora->r.value_or(0), 0);
    add_if_set("lora_alpha", lora->alpha.value_or(0), 0);
    add_if_set("lora_dropout", lora->dropout.value_or(0), 0);
    add_if_set("lora_target_modules", join(lora->target_modules), "");
  }
  if (task.header) all["header"] = *task.header;
  if (task.unlabelled) all["unlabelled"] = *task.unlabelled;
  const std::string encoding = ascii_lower(task.encoding);
  if (encoding != "utf-8" && encoding != "utf8") add_if_set("encoding", encoding, "");
  const json inheritable = inheritable_settings(task.settings);
  for (const std::string& option : task.given) {
    if (inheritable.contains(option)) all[option] = inheritable[option];
  }
  return all;
}

json optimizer_settings(const OptimizerChoice& choice) {
  if (!choice.rule()) return {{"optim", "stock"}};
  json all = choice.rule()->settings();
  all["optim"] = choice.rule()->name();
  return all;
}

json loop_settings(const TrainerOptions& options) {
  json all{{"max_grad_norm", options.max_grad_norm},
           {"lr_scheduler_type", to_string(options.lr_scheduler_type)},
           {"per_device_train_batch_size", options.per_device_train_batch_size},
           {"gradient_accumulation_steps", options.gradient_accumulation_steps},
           {"seed", options.seed}};
  for (const auto& [name, value] : options.lr_scheduler_kwargs) {
    std::visit([&, &key = name](const auto& one) { all["lr_scheduler_kwargs"][key] = one; }, value);
  }
  if (options.lr_scheduler_type == Decay::reduce_lr_on_plateau) {
    all["metric_for_best_model"] = options.metric_for_best_model;
  }
  if (options.data_seed) all["data_seed"] = *options.data_seed;
  if (options.group_by_length) all["group_by_length"] = true;
  if (options.warmup_steps > 0) all["warmup_steps"] = options.warmup_steps;
  if (options.warmup_ratio.value_or(0) > 0) all["warmup_ratio"] = options.warmup_ratio.value_or(0);
  if (options.max_steps > 0) {
    all["max_steps"] = options.max_steps;
  } else {
    all["num_train_epochs"] = options.num_train_epochs;
  }
  return all;
}

bool is_file(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

// Empty for a pipe, and for a file that is not there, which the task's reader explains.
std::vector<std::filesystem::path> stored_files(const tasks::Options& task,
                                                const std::filesystem::path& file) {
  if (file.empty()) return {};
  std::vector<std::filesystem::path> paths = paths_of(tasks::data_file(task, file));
  if (!std::ranges::all_of(paths, is_file)) paths.clear();
  return paths;
}

std::string show_setting(const json& settings, const std::string& option) {
  if (!settings.contains(option)) return "not set";
  const json& value = settings[option];
  if (value.is_number_float()) return std::format("{}", value.get<double>());
  return value.is_string() ? std::format("'{}'", value.get<std::string>()) : value.dump();
}

// Empty if there is none.
std::string difference_in(const std::string& option, const Recipe& saved, const Recipe& present) {
  const std::string was = show_setting(saved.settings, option);
  const std::string is = show_setting(present.settings, option);
  const std::string name = setting_name(option);
  // Version 1 took the options for these, and did nothing.
  if (saved.version == 1 && (option == "group_by_length" || option == kEvalPrecision)) {
    return std::format(
        "{} had no effect on that run, so leave it out",
        option == kEvalPrecision ? message("@eval_precision=fp16 or @eval_precision=bf16") : name);
  }
  const bool is_input =
      std::ranges::any_of(kInputs, [&](const auto& input) { return input.first == option; });
  // A run can do without further evaluations, but a search without its corpus is another metric.
  const bool gained_or_lost = option == "corpus_file" &&
                              saved.settings.contains(option) != present.settings.contains(option);
  if (!is_input || gained_or_lost) {
    return was == is ? "" : std::format("{} was {} and is now {}", name, was, is);
  }
  if (!saved.checksums.contains(option) || !present.checksums.contains(option)) return "";
  if (saved.checksums[option].is_null()) {
    log(LogLevel::warning,
        std::format("{} was a pipe, of which Mezzo 0.1 kept no checksum to compare", name));
    return "";
  }
  if (saved.checksums[option] == present.checksums[option]) return "";
  return std::format("{} {} does not hold what {} held", name, is, was == is ? "it" : was);
}

// Whether other processes take the same records in each step. Where those of a batch may meet in
// the loss, as in retrieval or a task of the user's, each batch must stay whole too.
bool divides_steps_anew(const json& saved, const json& present) {
  const auto count = [](const json& settings, const char* name) {
    return settings.value(name, 0.0);
  };
  const auto batch = [&](const json& settings) {
    return count(settings, "processes") * count(settings, "per_device_train_batch_size");
  };
  const auto step = [&](const json& settings) {
    return batch(settings) * count(settings, "gradient_accumulation_steps");
  };
  const bool records_meet =
      present.contains("train.size") || present.value("task", "") == "retrieval";
  return count(saved, "processes") != count(present, "processes") && step(saved) == step(present) &&
         (!records_meet || batch(saved) == batch(present));
}

// Gives the recipe of a run that guessed how to read its files the options that say the same.
void spell_out_guesses(Recipe& saved, const tasks::Settings& trained, const Recipe& present) {
  const auto adopt_if = [&](const char* option, const auto& agrees) {
    const auto value = present.settings.find(option);
    if (value != present.settings.end() && agrees(*value)) saved.settings.emplace(option, *value);
  };
  // A position cannot be compared with a name without the file.
  const auto is_position = [](const std::string& column) {
    return !column.empty() && column.find_first_not_of("0123456789") == std::string::npos;
  };
  const auto adopt_column = [&](const char* option, const std::string& column) {
    adopt_if(option, [&](const std::string& given) {
      if (column.empty()) return given == "none" || trained.columns.text.empty();
      return given == column || (given != "none" && is_position(given) != is_position(column));
    });
  };
  adopt_column("text_column_name", trained.columns.text);
  adopt_column("text_pair_column_name", trained.columns.text_pair);
  adopt_column("label_column_name", trained.columns.label);
  adopt_if("encoding", [](const std::string& name) { return name.ends_with("1252"); });
  adopt_if("header", [](const json&) { return true; });
}

}  // namespace

Recipe read_recipe(const nlohmann::json& stored) {
  Recipe recipe = stored;
  for (json* part : {&recipe.settings, &recipe.checksums}) {
    json plain = json::object();
    for (const auto& [key, value] : part->items()) {
      plain[key.substr(recipe.version == 1 && key.starts_with('-') ? 2 : 0)] = value;
    }
    *part = std::move(plain);
  }
  return recipe;
}

std::string setting_name(const std::string& key) {
  const bool is_option = key != "precision" && key != "processes" && key != kEvalPrecision;
  return is_option ? option_name(key) : key;
}

Recipe make_recipe(const TrainerOptions& options, const Platform& platform) {
  Recipe recipe{loop_settings(options), json::object(), platform.description, kRecipeVersion};
  recipe.settings.update(optimizer_settings(options.optimizer));
  recipe.settings["precision"] = platform.precision;
  recipe.settings["processes"] = platform.processes;
  if (platform.precision == "fp16" || platform.precision == "int16") {
    recipe.settings["range_scaling"] = options.range_scaling;
    if (options.loss_scale) recipe.settings["loss_scale"] = *options.loss_scale;
  }
  if (platform.eval_precision != platform.precision) {
    recipe.settings[kEvalPrecision] = platform.eval_precision;
  }
  return recipe;
}

void add_task(Recipe& recipe, const tasks::Options& task, const TrainerOptions& options) {
  recipe.settings.update(task_settings(task));
  // Its validation loss takes the negatives from the batch.
  if (task.settings.task == "retrieval") {
    recipe.settings["per_device_eval_batch_size"] = options.per_device_eval_batch_size;
  }
  for (const auto& [name, member] : kInputs) {
    const std::filesystem::path& file = task.*member;
    if (!file.empty()) recipe.settings[name] = file.string();
    if (const auto paths = stored_files(task, file); !paths.empty())
      recipe.checksums[name] = io::checksum_of_all(paths);
  }
}

void add_task(Recipe& recipe, int64_t train_size, int64_t validation_size,
              const std::map<std::string, std::string>& settings) {
  recipe.settings.update({{"train.size", train_size}, {"validation.size", validation_size}});
  for (const auto& [name, value] : settings) {
    const bool is_taken = recipe.settings.contains(name) ||
                          std::ranges::count(kMayChange, name) > 0 ||
                          std::ranges::count(kInputs | std::views::keys, name) > 0;
    recipe.settings[is_taken ? "task." + name : name] = value;
  }
}

Recipe read_pipes(const tasks::Options& task, const std::function<void()>& read_inputs) {
  Recipe pipes{json::object(), json::object(), "", kRecipeVersion};
  std::vector<std::filesystem::path> files;
  for (const auto& [name, member] : kInputs) {
    if ((task.*member).empty() || !stored_files(task, task.*member).empty()) continue;
    pipes.settings[name] = files.emplace_back(task.*member).string();
  }
  const io::FileChecksums checksums = io::checksums_as_read(files, read_inputs);
  for (const auto& [name, file] : pipes.settings.items()) {
    pipes.checksums[name] = checksums.at(file.get<std::string>());
  }
  return pipes;
}

Recipe with_inherited(Recipe saved, const tasks::Settings& trained, const Recipe& present) {
  if (saved.version == 1) spell_out_guesses(saved, trained, present);
  const json inheritable = inheritable_settings(trained);
  for (const auto& [option, value] : inheritable.items()) {
    if (present.settings.contains(option)) {
      saved.settings.emplace(option, value);
    } else {
      saved.settings.erase(option);
    }
  }
  return saved;
}

void check_continues(const Recipe& saved, const Recipe& present, bool evaluated,
                     const std::filesystem::path& checkpoint) {
  std::set<std::string> keys;
  for (const Recipe* recipe : {&saved, &present}) {
    for (const auto& setting : recipe->settings.items()) keys.insert(setting.key());
  }
  std::vector<std::string> refused;
  std::vector<std::string> allowed;
  for (const std::string& option : keys) {
    const std::string difference = difference_in(option, saved, present);
    if (difference.empty()) continue;
    // The training records may name their passages by id.
    const bool replaces_corpus = option == "corpus_file" && saved.settings.contains(option) &&
                                 present.settings.contains(option);
    const bool may_change =
        std::ranges::count(kMayChange, option) > 0 ||
        (std::ranges::count(kOfDivision, option) > 0 &&
         divides_steps_anew(saved.settings, present.settings)) ||
        (!evaluated && !replaces_corpus && std::ranges::count(kOfEvaluation, option) > 0);
    (may_change ? allowed : refused).push_back(difference);
  }
  if (!refused.empty()) {
    fail(
        "{} belongs to a run with other data or settings: {}. Pass what that run had, or start a "
        "new one from its weights with @model_name_or_path",
        checkpoint.string(), join(refused));
  }
  if (!allowed.empty()) log(LogLevel::warning, "resuming although " + join(allowed));
  if (saved.running_in != present.running_in) {
    log(LogLevel::warning,
        std::format("the run was in {}, so it may now round differently", saved.running_in));
  }
}

void check_pipes_continue(const Recipe& saved, const Recipe& pipes, bool evaluated,
                          const std::filesystem::path& checkpoint) {
  Recipe before = pipes;
  before.checksums = saved.checksums;
  for (const auto& [option, file] : pipes.settings.items()) {
    before.settings[option] = saved.settings.value(option, file);
  }
  check_continues(before, pipes, evaluated, checkpoint);
}

}  // namespace mezzo::train
