#pragma once

#include <array>
#include <csignal>
#include <stdexcept>
#include <string>

namespace mezzo::train {

// A run stopped on a signal. The message says what was saved.
class Interrupted : public std::runtime_error {
 public:
  Interrupted(int signal, const std::string& message)
      : std::runtime_error(message), signal_(signal) {}

  int signal() const { return signal_; }

 private:
  int signal_;
};

// While one is alive, SIGINT and SIGTERM are noted and do not end the process. A repeat changes
// nothing, since launchers such as timeout(1) signal both the process and its group. SIGUSR1, which
// mpirun forwards, counts as SIGTERM, and so does a hang-up unless that is being ignored.
class InterruptGuard {
 public:
  InterruptGuard();
  InterruptGuard(const InterruptGuard&) = delete;
  InterruptGuard& operator=(const InterruptGuard&) = delete;
  ~InterruptGuard();

  // The signal that has come since the guard was made, or 0.
  static int pending();

  // Throws Interrupted for that signal.
  static void throw_if_pending();

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGUSR1, SIGHUP};

  std::array<struct sigaction, kSignals.size()> previous_{};
};

}  // namespace mezzo::train
