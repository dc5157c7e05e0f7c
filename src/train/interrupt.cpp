#include "train/interrupt.h"

#include <atomic>

namespace mezzo::train {
namespace {

// Any thread may take the signal.
std::atomic<int> received;
static_assert(std::atomic<int>::is_always_lock_free);

}  // namespace

InterruptGuard::InterruptGuard() {
  received = 0;
  struct sigaction action{};
  action.sa_handler = [](int signal) { received = signal == SIGUSR1 ? SIGTERM : signal; };
  action.sa_flags = SA_RESTART;
  sigemptyset(&action.sa_mask);
  sigaction(SIGINT, &action, &previous_int_);
  sigaction(SIGTERM, &action, &previous_term_);
  sigaction(SIGUSR1, &action, &previous_usr1_);
}

InterruptGuard::~InterruptGuard() {
  sigaction(SIGINT, &previous_int_, nullptr);
  sigaction(SIGTERM, &previous_term_, nullptr);
  sigaction(SIGUSR1, &previous_usr1_, nullptr);
}

int InterruptGuard::pending() {
  return received;
}

void InterruptGuard::throw_if_pending() {
  if (const int signal = pending(); signal != 0) throw Interrupted(signal, "interrupted");
}

}  // namespace mezzo::train
