#include "io/files/status_line.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdlib>
#include <format>
#include <iostream>
#include <mutex>
#include <utility>

#include "mezzo/core/log.h"

namespace mezzo::io {
namespace {

constexpr std::chrono::milliseconds kRedrawInterval{100};
constexpr std::chrono::seconds kPlainInterval{30};
constexpr std::string_view kEraseToEnd = "\x1b[K";

bool stderr_is_terminal() {
  const char* type = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (type == nullptr || std::string_view(type) != "dumb");
}

int terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string_view first_characters(std::string_view utf8, int count) {
  for (std::size_t i = 0; i < utf8.size(); ++i) {
    const bool continuation = (static_cast<unsigned char>(utf8[i]) & 0xC0U) == 0x80U;
    if (!continuation && count-- == 0) return utf8.substr(0, i);
  }
  return utf8;
}

// What all status lines share. Those of several threads can end in any order.
struct Terminal {
  std::recursive_mutex mutex;
  int status_lines = 0;
  bool drawn = false;
  LogHandler previous_handler;
};

Terminal terminal;

void erase_line() {
  const std::scoped_lock lock(terminal.mutex);
  if (std::exchange(terminal.drawn, false)) std::cerr << '\r' << kEraseToEnd;
}

void log_on_clean_line(LogLevel level, std::string_view message) {
  const std::scoped_lock lock(terminal.mutex);
  erase_line();
  // The previous handler may be the default one, which only log() can call.
  LogHandler current = set_log_handler(terminal.previous_handler);
  log(level, message);
  set_log_handler(std::move(current));
}

}  // namespace

StatusLine::StatusLine() : on_terminal_(stderr_is_terminal()) {
  if (!on_terminal_) return;
  const std::scoped_lock lock(terminal.mutex);
  if (terminal.status_lines++ == 0) terminal.previous_handler = set_log_handler(log_on_clean_line);
}

StatusLine::~StatusLine() {
  if (!on_terminal_) return;
  const std::scoped_lock lock(terminal.mutex);
  erase_line();
  if (--terminal.status_lines == 0) set_log_handler(std::exchange(terminal.previous_handler, {}));
}

void StatusLine::show(std::string_view text) {
  const Clock::time_point now = Clock::now();
  if (on_terminal_) {
    const std::scoped_lock lock(terminal.mutex);
    if (terminal.drawn && now - last_shown_ < kRedrawInterval) return;
    // The last column stays empty, since writing there wraps the line on some terminals.
    std::cerr << std::format("\r{}{}", first_characters(text, terminal_width() - 1), kEraseToEnd);
    terminal.drawn = true;
  } else {
    if (now - last_shown_ < kPlainInterval) return;
    log(LogLevel::info, text);
  }
  last_shown_ = now;
}

void StatusLine::clear() const {
  if (on_terminal_) erase_line();
}

std::string format_bar(double fraction, int width) {
  fraction = fraction > 0 ? std::min(fraction, 1.0) : 0;  // NaN gives 0
  std::string bar(static_cast<std::size_t>(fraction * width), '=');
  if (fraction < 1) bar += '>';
  return std::format("[{:<{}}] {:3}%", bar, width, static_cast<int>(fraction * 100));
}

std::string format_duration(double seconds) {
  constexpr double kLongest = 1e15;
  if (std::isnan(seconds) || seconds < 0 || seconds > kLongest) return "?";
  const std::int64_t whole = std::llround(seconds);
  const std::int64_t minutes = whole / 60;
  if (minutes < 60) return std::format("{}:{:02}", minutes, whole % 60);
  return std::format("{}:{:02}:{:02}", minutes / 60, minutes % 60, whole % 60);
}

std::string format_time_left(double done, double remaining, double seconds) {
  return format_duration(seconds * remaining / done) + " left";
}

std::string format_bytes(std::uint64_t bytes) {
  if (bytes < 1000) return std::format("{} B", bytes);
  std::string_view prefixes = "kMGTPE";
  double value = static_cast<double>(bytes) / 1000;
  while (value >= 999.5) {
    value /= 1000;
    prefixes.remove_prefix(1);
  }
  return std::format("{:.{}f} {}B", value, value < 9.95 ? 1 : 0, prefixes.front());
}

}  // namespace mezzo::io
