#include "mezzo/core/log.h"

#include <algorithm>
#include <array>
#include <iostream>
#include <mutex>
#include <utility>

#include "base/printable.h"

namespace mezzo {
namespace {

// What the program has chosen for Mezzo's messages.
struct MessageChoices {
  LogHandler handler;
  OptionNaming naming;
};

std::mutex choices_mutex;
MessageChoices choices;

MessageChoices current_choices() {
  const std::scoped_lock lock(choices_mutex);
  return choices;
}

// The options whose members have other names.
constexpr auto kMembers = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"adam_beta1", "optimizer.beta1"},
    {"adam_beta2", "optimizer.beta2"},
    {"adam_epsilon", "optimizer.eps"},
    {"label_column_name", "columns.label"},
    {"learning_rate", "optimizer.lr"},
    {"optim", "optimizer"},
    {"text_column_name", "columns.text"},
    {"text_pair_column_name", "columns.text_pair"},
    {"weight_decay", "optimizer.weight_decay"},
});

}  // namespace

LogHandler set_log_handler(LogHandler handler) {
  const std::scoped_lock lock(choices_mutex);
  return std::exchange(choices.handler, std::move(handler));
}

void log(LogLevel level, std::string_view message) {
  const std::string line = safe_to_print(message);
  if (const LogHandler handler = current_choices().handler) {
    handler(level, line);
  } else {
    std::cerr << (level == LogLevel::warning ? "mezzo: warning: " : "mezzo: ") + line + '\n';
  }
}

void set_option_naming(OptionNaming naming) {
  const std::scoped_lock lock(choices_mutex);
  choices.naming = std::move(naming);
}

std::string option_name(std::string_view option, std::string_view value) {
  if (const OptionNaming naming = current_choices().naming) return naming(option, value);
  const auto* member =
      std::ranges::find_if(kMembers, [&](const auto& entry) { return entry.first == option; });
  std::string name(member != kMembers.end() ? member->second : option);
  return value.empty() ? name : name.append("=").append(value);
}

}  // namespace mezzo
