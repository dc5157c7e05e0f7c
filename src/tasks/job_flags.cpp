#include "tasks/job_flags.h"

#include <algorithm>
#include <format>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "core/join.h"
#include "core/log.h"

namespace mezzo::tasks {
namespace {

// Whether the flag asks for nothing, as when a script passes the same flags to several tasks.
bool is_idle(const Options& options, std::string_view job, const std::string& flag) {
  if (flag == "--text_pair_column_name") return options.settings.columns.text_pair == "none";
  if (flag == "--label_column_name") return job == "mlm";
  if (flag == "--config_name") return options.config_name == options.model;
  if (flag == "--tokenizer_name") return options.tokenizer_name == options.model;
  const Settings& settings = options.settings;
  const Settings defaults;
  const auto is_default = [&](auto member) { return settings.*member == defaults.*member; };
  return std::ranges::any_of(kTaskSettings, [&](const TaskSetting& setting) {
    return setting.flag == flag && std::visit(is_default, setting.member);
  });
}

// Takes each from `trained` unless its flag was given. Returns those that change, as "--flag
// value".
std::vector<std::string> take_settings(Options& options, const Settings& trained,
                                       std::span<const TaskSetting> settings) {
  std::vector<std::string> changed;
  for (const TaskSetting& setting : settings) {
    if (options.given.contains(setting.flag)) continue;
    const auto take = [&](auto member) {
      if (options.settings.*member == trained.*member) return;
      options.settings.*member = trained.*member;
      changed.push_back(std::format("{} {}", setting.flag, nlohmann::json(trained.*member).dump()));
    };
    std::visit(take, setting.member);
  }
  return changed;
}

}  // namespace

void check_job_flags(const Options& options, std::string_view job, const FlagNames& flags) {
  const std::string own = join(flags);
  for (const std::string& flag : options.given) {
    if (flags.contains(flag)) continue;
    if (!is_idle(options, job, flag)) {
      fail("{} is not a flag of --task {}, which takes {}", flag, job, own);
    }
    log(LogLevel::warning,
        std::format("{} has no effect on --task {}, which takes {}", flag, job, own));
  }
}

void recall_settings(Options& options, const Settings& trained) {
  take_settings(options, trained, kTaskSettings);
}

void continue_settings(Options& options, const Settings& trained) {
  std::vector<TaskSetting> settings{{"--max_seq_length", &Settings::max_seq_length, ""}};
  settings.insert(settings.end(), kTaskSettings.begin(), kTaskSettings.end());
  const std::vector<std::string> kept = take_settings(options, trained, settings);
  if (kept.empty()) return;
  log(LogLevel::info, std::format("{}: going on with its {}", options.model, join(kept)));
}

}  // namespace mezzo::tasks
