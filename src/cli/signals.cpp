#include "cli/signals.h"

#include <csignal>

namespace mezzo::cli {
namespace {

// UCX, which MPI links, takes SIGHUP for its debugging as it is loaded. That would hide both a
// hang-up and nohup, so this runs before any library's initializer.
constinit struct sigaction inherited_hang_up{};
constinit bool has_inherited_hang_up = false;

#ifdef __ELF__
void note_hang_up(int /*argc*/, char** /*argv*/, char** /*environment*/) {
  has_inherited_hang_up = sigaction(SIGHUP, nullptr, &inherited_hang_up) == 0;
}

[[gnu::section(".preinit_array"), gnu::used]] constexpr auto kNoteHangUp = &note_hang_up;
#endif

}  // namespace

void prepare_signals() {
  if (has_inherited_hang_up) sigaction(SIGHUP, &inherited_hang_up, nullptr);
  // A file that outgrows its limit is then an error like a full disk, and is tidied up.
  std::signal(SIGXFSZ, SIG_IGN);
}

void outlive_closed_pipes() {
  std::signal(SIGPIPE, SIG_IGN);
}

}  // namespace mezzo::cli
