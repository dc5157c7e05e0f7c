#include "core/log.h"

#include <format>
#include <iostream>
#include <mutex>
#include <utility>

namespace mezzo {
namespace {

std::mutex handler_mutex;
LogHandler installed_handler;

LogHandler current_handler() {
  const std::scoped_lock lock(handler_mutex);
  return installed_handler;
}

}  // namespace

LogHandler set_log_handler(LogHandler handler) {
  const std::scoped_lock lock(handler_mutex);
  return std::exchange(installed_handler, std::move(handler));
}

void log(LogLevel level, std::string_view message) {
  if (const LogHandler handler = current_handler()) {
    handler(level, message);
  } else {
    std::cerr << std::format("mezzo: {}{}\n", level == LogLevel::warning ? "warning: " : "",
                             message);
  }
}

}  // namespace mezzo
