#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "mezzo/core/log.h"

namespace mezzo::test {

// Collects Mezzo's log, a line a message, while it is alive.
class LogCapture {
 public:
  LogCapture()
      : previous_(set_log_handler([this](LogLevel, std::string_view message) {
          text_.append(message).push_back('\n');
        })) {}
  LogCapture(const LogCapture&) = delete;
  LogCapture& operator=(const LogCapture&) = delete;
  ~LogCapture() { set_log_handler(std::move(previous_)); }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
  LogHandler previous_;
};

}  // namespace mezzo::test
