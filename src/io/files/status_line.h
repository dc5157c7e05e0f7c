#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace mezzo::io {

// One line of progress on standard error. On a terminal it is redrawn in place, gives way to log
// messages and is erased with this object. Other threads may log meanwhile.
class StatusLine {
 public:
  StatusLine();
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine();

  bool on_terminal() const { return on_terminal_; }

  // Call it as often as you like. On a terminal it draws `text`, cut to the width, at most ten
  // times a second. Elsewhere it logs `text` as a plain line every 30 seconds.
  void show(std::string_view text);

  // Erases the line, as before printing to standard output. The next show() draws it again.
  void clear() const;

 private:
  using Clock = std::chrono::steady_clock;

  bool on_terminal_;
  Clock::time_point last_shown_ = Clock::now();
};

// "[=====>              ]  27%", with `width` cells between the brackets.
std::string format_bar(double fraction, int width = 20);

// "0:07", "12:30" or "3:05:00". "?" unless `seconds` is finite and not negative.
std::string format_duration(double seconds);

// "12:30 left", at the pace of `done` units of work in `seconds`.
std::string format_time_left(double done, double remaining, double seconds);

// "570 B", "440 MB" or "1.3 GB".
std::string format_bytes(std::uint64_t bytes);

}  // namespace mezzo::io
