#include "tasks/settings/choices.h"

#include <algorithm>
#include <format>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/join.h"
#include "mezzo/core/log.h"

namespace mezzo::tasks {
namespace {

// Whether the option asks for nothing, as when a script passes the same options to several tasks.
bool is_idle(const Options& options, std::string_view kind, const std::string& option) {
  if (option == "text_pair_column_name") return options.settings.columns.text_pair == "none";
  if (option == "label_column_name") return kind == "mlm";
  if (option == "config_name") return options.config_name == options.model;
  if (option == "tokenizer_name") return options.tokenizer_name == options.model;
  const Settings& settings = options.settings;
  const Settings defaults;
  const auto is_default = [&](auto member) { return settings.*member == defaults.*member; };
  return std::ranges::any_of(kTaskSettings, [&](const TaskSetting& setting) {
    return setting.name == option && setting.visit(is_default);
  });
}

// Takes each from `trained` unless its option was given. Returns those that change, with
// their values.
std::vector<std::string> take_settings(Options& options, const Settings& trained,
                                       std::span<const TaskSetting> settings) {
  std::vector<std::string> changed;
  for (const TaskSetting& setting : settings) {
    if (options.given.contains(setting.name)) continue;
    const auto take = [&](auto member) {
      if (options.settings.*member == trained.*member) return;
      options.settings.*member = trained.*member;
      changed.push_back(option_name(setting.name, nlohmann::json(trained.*member).dump()));
    };
    setting.visit(take);
  }
  return changed;
}

}  // namespace

void check_own_options(const Options& options, std::string_view kind,
                       const OptionNames& own_options) {
  std::vector<std::string> names;
  for (const std::string& name : own_options) names.push_back(option_name(name));
  const std::string own = join(names);
  std::vector<std::string> foreign;
  for (const std::string& option : options.given) {
    if (own_options.contains(option)) continue;
    if (!is_idle(options, kind, option)) {
      foreign.push_back(option_name(option));
      continue;
    }
    log(LogLevel::warning,
        message("{} has no effect on @task={}, which takes {}", option_name(option), kind, own));
  }
  if (foreign.empty()) return;
  fail("{} {} of @task={}, which takes {}", join(foreign),
       foreign.size() == 1 ? "is not an option" : "are not options", kind, own);
}

void recall_settings(Options& options, const Settings& trained) {
  take_settings(options, trained, kTaskSettings);
}

void continue_settings(Options& options, const Settings& trained) {
  std::vector<TaskSetting> settings{kMaxSeqLength};
  settings.insert(settings.end(), kTaskSettings.begin(), kTaskSettings.end());
  const std::vector<std::string> kept = take_settings(options, trained, settings);
  if (kept.empty()) return;
  log(LogLevel::info, std::format("{}: going on with its {}", options.model, join(kept)));
}

}  // namespace mezzo::tasks
