#include "train/recipe.h"

#include <algorithm>
#include <array>
#include <format>
#include <set>
#include <string_view>
#include <system_error>
#include <utility>
#include <variant>
#include <vector>

#include "core/fail.h"
#include "core/join.h"
#include "core/letter_case.h"
#include "core/log.h"
#include "train/checksum.h"

namespace mezzo::train {
namespace {

using nlohmann::json;

constexpr int kRecipeVersion = 2;

// A run may be made longer, and its model comes from the checkpoint.
constexpr auto kMayChange =
    std::to_array<std::string_view>({"--max_steps", "--num_train_epochs", "--model_name_or_path",
                                     "--config_name", "--tokenizer_name"});

constexpr auto kOfEvaluation = std::to_array<std::string_view>(
    {"--validation_file", "--corpus_file", "--max_eval_samples", "--num_beams",
     "--val_max_target_length", "--per_device_eval_batch_size", "--generation_max_length",
     "--generation_config", "the evaluations' precision"});

constexpr std::array kInputFlags{"--train_file", "--validation_file", "--corpus_file"};

// Version 1 took the flags for these, and did nothing.
constexpr auto kOnceIdle = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"--group_by_length", "--group_by_length"},
     {"the evaluations' precision", "--fp16_full_eval or --bf16_full_eval"}});

// Those that a model trained by Mezzo passes on to its next run.
json inheritable_settings(const tasks::Settings& settings) {
  json all{{"--max_seq_length", settings.max_seq_length}};
  for (const tasks::TaskSetting& setting : tasks::kTaskSettings) {
    std::visit([&](auto member) { all[setting.flag] = settings.*member; }, setting.member);
  }
  return all;
}

json job_settings(const tasks::Options& job) {
  json all{{"--task", job.settings.task}};
  const auto add_if_set = [&](const char* flag, const auto& value, const auto& unset) {
    if (value != unset) all[flag] = value;
  };
  add_if_set("--model_name_or_path", job.model, "");
  add_if_set("--config_name", job.config_name, "");
  add_if_set("--tokenizer_name", job.tokenizer_name, "");
  add_if_set("--max_train_samples", job.max_train_samples.value_or(0), 0);
  add_if_set("--max_eval_samples", job.max_eval_samples.value_or(0), 0);
  add_if_set("--text_column_name", job.settings.columns.text, "");
  add_if_set("--text_pair_column_name", job.settings.columns.text_pair, "");
  add_if_set("--label_column_name", job.settings.columns.label, "");
  add_if_set("--class_names", job.class_names, "");
  if (job.header) all["--header"] = *job.header;
  if (job.unlabelled) all["--unlabelled"] = *job.unlabelled;
  const std::string encoding = ascii_lower(job.encoding);
  if (encoding != "utf-8" && encoding != "utf8") add_if_set("--encoding", encoding, "");
  const json inheritable = inheritable_settings(job.settings);
  for (const std::string& flag : job.given) {
    if (inheritable.contains(flag)) all[flag] = inheritable[flag];
  }
  return all;
}

json optimizer_settings(const OptimizerChoice& choice) {
  const auto common = [](const char* name, const auto& optimizer) {
    return json{{"--optim", name},
                {"--learning_rate", optimizer.lr},
                {"--weight_decay", optimizer.weight_decay}};
  };
  if (const auto* sgd = std::get_if<SGD>(&choice)) return common("sgd", *sgd);
  if (const auto* adafactor = std::get_if<Adafactor>(&choice))
    return common("adafactor", *adafactor);
  const auto& adamw = std::get<AdamW>(choice);
  json all = common("adamw", adamw);
  all.update({{"--adam_beta1", adamw.beta1},
              {"--adam_beta2", adamw.beta2},
              {"--adam_epsilon", adamw.eps}});
  return all;
}

json loop_settings(const TrainOptions& options) {
  const char* decay = options.decay == Decay::linear ? "linear" : "cosine";
  json all{{"--max_grad_norm", options.max_grad_norm},
           {"--lr_scheduler_type", options.decay == Decay::constant ? "constant" : decay},
           {"--per_device_train_batch_size", options.batch_size},
           {"--gradient_accumulation_steps", options.accumulation_steps},
           {"--seed", options.seed}};
  if (options.data_seed) all["--data_seed"] = *options.data_seed;
  if (options.group_by_length) all["--group_by_length"] = true;
  if (options.warmup_steps > 0) all["--warmup_steps"] = options.warmup_steps;
  if (options.warmup_ratio.value_or(0) > 0)
    all["--warmup_ratio"] = options.warmup_ratio.value_or(0);
  if (options.max_steps > 0) {
    all["--max_steps"] = options.max_steps;
  } else {
    all["--num_train_epochs"] = options.epochs;
  }
  return all;
}

void add_input(const char* flag, const std::filesystem::path& file, Recipe& recipe) {
  if (file.empty()) return;
  recipe.settings[flag] = file.string();
  // The task's reader explains a file that is not there.
  std::error_code ignored;
  if (std::filesystem::is_regular_file(file, ignored)) recipe.checksums[flag] = checksum_of(file);
}

std::string show_setting(const json& settings, const std::string& flag) {
  if (!settings.contains(flag)) return "not set";
  const json& value = settings[flag];
  if (value.is_number_float()) return std::format("{}", value.get<double>());
  return value.is_string() ? std::format("'{}'", value.get<std::string>()) : value.dump();
}

// Empty if there is none.
std::string difference_in(const std::string& flag, const Recipe& saved, const Recipe& present) {
  const std::string was = show_setting(saved.settings, flag);
  const std::string is = show_setting(present.settings, flag);
  for (const auto& [setting, idle_flag] : kOnceIdle) {
    if (saved.version == 1 && flag == setting) {
      return std::format("{} had no effect on that run, so leave it out", idle_flag);
    }
  }
  // A run can do without further evaluations, but a search without its corpus is another metric.
  const bool gained_or_lost =
      flag == "--corpus_file" && saved.settings.contains(flag) != present.settings.contains(flag);
  if (!flag.ends_with("_file") || gained_or_lost) {
    return was == is ? "" : std::format("{} was {} and is now {}", flag, was, is);
  }
  if (!saved.checksums.contains(flag) || !present.checksums.contains(flag)) return "";
  if (saved.checksums[flag].is_null()) {
    log(LogLevel::warning,
        std::format("{} was a pipe, of which Mezzo 0.1 kept no checksum to compare", flag));
    return "";
  }
  if (saved.checksums[flag] == present.checksums[flag]) return "";
  return std::format("{} {} does not hold what {} held", flag, is, was == is ? "it" : was);
}

// Gives the recipe of a run that guessed how to read its files the flags that say the same.
void spell_out_guesses(Recipe& saved, const tasks::Settings& trained, const Recipe& present) {
  const auto adopt_if = [&](const char* flag, const auto& agrees) {
    const auto value = present.settings.find(flag);
    if (value != present.settings.end() && agrees(*value)) saved.settings.emplace(flag, *value);
  };
  // A position cannot be compared with a name without the file.
  const auto is_position = [](const std::string& column) {
    return !column.empty() && column.find_first_not_of("0123456789") == std::string::npos;
  };
  const auto adopt_column = [&](const char* flag, const std::string& column) {
    adopt_if(flag, [&](const std::string& given) {
      if (column.empty()) return given == "none" || trained.columns.text.empty();
      return given == column || (given != "none" && is_position(given) != is_position(column));
    });
  };
  adopt_column("--text_column_name", trained.columns.text);
  adopt_column("--text_pair_column_name", trained.columns.text_pair);
  adopt_column("--label_column_name", trained.columns.label);
  adopt_if("--encoding", [](const std::string& name) { return name.ends_with("1252"); });
  adopt_if("--header", [](const json&) { return true; });
}

}  // namespace

Recipe make_recipe(const tasks::Options& job, const RunOptions& run, const TrainOptions& options,
                   const Platform& platform) {
  Recipe recipe{job_settings(job), json::object(), platform.description, kRecipeVersion};
  recipe.settings.update(optimizer_settings(options.optimizer));
  recipe.settings.update(loop_settings(options));
  recipe.settings["precision"] = platform.precision;
  recipe.settings["processes"] = platform.processes;
  if (platform.precision == "fp16") {
    recipe.settings["--range_scaling"] = run.range_scaling;
    if (options.static_loss_scale) recipe.settings["--loss_scale"] = *options.static_loss_scale;
  }
  if (platform.eval_precision != platform.precision) {
    recipe.settings["the evaluations' precision"] = platform.eval_precision;
  }
  // Its validation loss takes the negatives from the batch.
  if (job.settings.task == "retrieval")
    recipe.settings["--per_device_eval_batch_size"] = run.eval_batch_size;
  add_input("--train_file", job.train_file, recipe);
  add_input("--validation_file", job.validation_file, recipe);
  add_input("--corpus_file", job.corpus_file, recipe);
  return recipe;
}

Recipe add_pipes(Recipe& recipe, const std::function<void()>& read_inputs) {
  Recipe pipes{json::object(), json::object(), recipe.running_in, recipe.version};
  std::vector<std::filesystem::path> files;
  for (const char* flag : kInputFlags) {
    if (!recipe.settings.contains(flag) || recipe.checksums.contains(flag)) continue;
    pipes.settings[flag] = recipe.settings[flag];
    files.emplace_back(recipe.settings[flag].get<std::string>());
  }
  const FileChecksums checksums = checksums_as_read(files, read_inputs);
  for (const auto& [flag, file] : pipes.settings.items()) {
    pipes.checksums[flag] = checksums.at(file.get<std::string>());
  }
  recipe.checksums.update(pipes.checksums);
  return pipes;
}

Recipe with_inherited(Recipe saved, const tasks::Settings& trained, const Recipe& present) {
  if (saved.version == 1) spell_out_guesses(saved, trained, present);
  const json inheritable = inheritable_settings(trained);
  for (const auto& [flag, value] : inheritable.items()) {
    if (present.settings.contains(flag)) {
      saved.settings.emplace(flag, value);
    } else {
      saved.settings.erase(flag);
    }
  }
  return saved;
}

void check_continues(const Recipe& saved, const Recipe& present, bool evaluated,
                     const std::filesystem::path& checkpoint) {
  std::set<std::string> flags;
  for (const Recipe* recipe : {&saved, &present}) {
    for (const auto& setting : recipe->settings.items()) flags.insert(setting.key());
  }
  std::vector<std::string> refused;
  std::vector<std::string> allowed;
  for (const std::string& flag : flags) {
    const std::string difference = difference_in(flag, saved, present);
    if (difference.empty()) continue;
    const bool may_change = std::ranges::count(kMayChange, flag) > 0 ||
                            (!evaluated && std::ranges::count(kOfEvaluation, flag) > 0);
    (may_change ? allowed : refused).push_back(difference);
  }
  if (!refused.empty()) {
    fail(
        "{} belongs to a run with other data or settings: {}. Pass what that run had, or start a "
        "new one from its weights with --model_name_or_path",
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
  for (const auto& [flag, file] : pipes.settings.items()) {
    before.settings[flag] = saved.settings.value(flag, file);
  }
  check_continues(before, pipes, evaluated, checkpoint);
}

}  // namespace mezzo::train
