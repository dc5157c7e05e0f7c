#include "train/loop/interrupt.h"

#include <atomic>
#include <cstddef>

namespace mezzo::train {
namespace {

// Any thread may take the signal.
std::atomic<int> received;
static_assert(std::atomic<int>::is_always_lock_free);

}  // namespace

InterruptGuard::InterruptGuard() {
  struct sigaction action{};
  action.sa_handler = [](int signal) { received = signal == SIGINT ? SIGINT : SIGTERM; };
  action.sa_flags = SA_RESTART;
  sigemptyset(&action.sa_mask);
  for (size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals[i], nullptr, &previous_[i]);
    const bool is_under_nohup = kSignals[i] == SIGHUP && previous_[i].sa_handler == SIG_IGN;
    if (!is_under_nohup) sigaction(kSignals[i], &action, nullptr);
  }
}

InterruptGuard::~InterruptGuard() {
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &previous_[i], nullptr);
  received = 0;
}

int InterruptGuard::pending() {
  return received;
}

void InterruptGuard::throw_if_pending() {
  if (const int signal = pending(); signal != 0) throw Interrupted(signal, "interrupted");
}

}  // namespace mezzo::train
