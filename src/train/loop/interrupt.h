#pragma once

#include <array>
#include <csignal>

#include "mezzo/core/errors.h"

namespace mezzo::train {

// While one is alive, SIGINT and SIGTERM are noted and do not end the process. A repeat changes
// nothing, since launchers such as timeout(1) signal both the process and its group. SIGUSR1, which
// mpirun forwards, counts as SIGTERM, and so does a hang-up unless that is being ignored.
class InterruptGuard {
 public:
  InterruptGuard();
  InterruptGuard(const InterruptGuard&) = delete;
  InterruptGuard& operator=(const InterruptGuard&) = delete;
  ~InterruptGuard();

  // The signal that has come during the present guard's life, or 0.
  static int pending();

  // Throws Interrupted for that signal.
  static void throw_if_pending();

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGUSR1, SIGHUP};

  std::array<struct sigaction, kSignals.size()> previous_{};
};

}  // namespace mezzo::train
