// Runs a command in a network of its own that has only loopback. mpirun listens on the machine's
// other interfaces wherever there are any, and no setting stops that.

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>

namespace {

constexpr int kSkipped = 77;

// Anyone but root needs a user namespace for that, in which they keep their ids.
bool leave_network() {
  if (unshare(CLONE_NEWNET) == 0) return true;
  const uid_t user = geteuid();
  const gid_t group = getegid();
  if (unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) return false;
  return (std::ofstream("/proc/self/uid_map") << user << ' ' << user << " 1" << std::flush) &&
         (std::ofstream("/proc/self/setgroups") << "deny" << std::flush) &&
         (std::ofstream("/proc/self/gid_map") << group << ' ' << group << " 1" << std::flush);
}

bool raise_loopback() {
  ifreq request{};
  std::snprintf(request.ifr_name, sizeof request.ifr_name, "lo");
  request.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
  return ioctl(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), SIOCSIFFLAGS, &request) == 0;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  if (!leave_network() || !raise_loopback()) {
    std::perror("on_loopback: Skipped\nthis user cannot make a network namespace");
    return kSkipped;
  }
  execvp(argv[1], argv + 1);
  std::perror(argv[1]);
  return 1;
}
