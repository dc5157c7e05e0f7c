#include "tasks/job_flags.h"

#include <algorithm>
#include <format>
#include <string>
#include <variant>

#include "core/fail.h"
#include "mezzo/core/log.h"

namespace mezzo::tasks {
namespace {

// A script that runs several tasks may well pass these to all of them.
bool is_general(const std::string& flag) {
  return flag == "--max_seq_length" || flag.ends_with("_column_name");
}

bool has_default_value(const Settings& settings, const std::string& flag) {
  const Settings defaults;
  const auto is_default = [&](auto member) { return settings.*member == defaults.*member; };
  return std::ranges::any_of(kTaskSettings, [&](const TaskSetting& setting) {
    return setting.flag == flag && std::visit(is_default, setting.member);
  });
}

}  // namespace

void check_job_flags(const Options& options, std::string_view job, const FlagNames& flags) {
  std::string own;
  for (const std::string& flag : flags) own += (own.empty() ? "" : ", ") + flag;
  for (const std::string& flag : options.given) {
    if (flags.contains(flag)) continue;
    if (!is_general(flag) && !has_default_value(options.settings, flag)) {
      fail("{} is not a flag of --task {}, which takes {}", flag, job, own);
    }
    log(LogLevel::warning,
        std::format("{} has no effect on --task {}, which takes {}", flag, job, own));
  }
}

void recall_settings(Options& options, const Settings& trained) {
  for (const TaskSetting& setting : kTaskSettings) {
    if (options.given.contains(setting.flag)) continue;
    std::visit([&](auto member) { options.settings.*member = trained.*member; }, setting.member);
  }
}

}  // namespace mezzo::tasks
