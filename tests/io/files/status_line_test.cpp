#include "io/files/status_line.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <functional>
#include <memory>

#include "io/files/file.h"
#include "io/files/helpers.h"
#include "mezzo/core/log.h"
#include "support/log_capture.h"

namespace mezzo::io {
namespace {

// What `action` prints when standard error is a terminal of 12 columns.
std::string on_terminal(const char* type, const std::function<void()>& action) {
  test::ScopedEnvironment environment;
  environment.set("TERM", type);
  const Descriptor screen(posix_openpt(O_RDWR | O_NOCTTY));
  EXPECT_EQ(grantpt(screen.get()), 0);
  EXPECT_EQ(unlockpt(screen.get()), 0);
  const winsize size{.ws_row = 24, .ws_col = 12};
  ioctl(screen.get(), TIOCSWINSZ, &size);

  const Descriptor terminal(open(ptsname(screen.get()), O_WRONLY | O_NOCTTY));
  const Descriptor original(dup(STDERR_FILENO));
  dup2(terminal.get(), STDERR_FILENO);
  action();
  dup2(original.get(), STDERR_FILENO);

  std::string printed;
  if (write(terminal.get(), "$", 1) != 1) return "no terminal";
  for (char c = 0; read(screen.get(), &c, 1) == 1 && c != '$';) printed += c;
  return printed;
}

TEST(StatusLine, FitsTheTerminalAndErasesItself) {
  EXPECT_EQ(on_terminal("xterm", [] { StatusLine().show("caféééé au lait"); }),
            "\rcaféééé au \x1b[K\r\x1b[K");
}

TEST(StatusLine, GivesWayToLogMessages) {
  const std::string printed = on_terminal("xterm", [] {
    StatusLine status;
    status.show("one");
    log(LogLevel::info, "a");
    status.show("two");
    log(LogLevel::info, "b");
  });
  EXPECT_EQ(printed, "\rone\x1b[K\r\x1b[Kmezzo: a\r\n\rtwo\x1b[K\r\x1b[Kmezzo: b\r\n");
}

TEST(StatusLine, KeepsTheLogHandlerWhicheverLineEndsFirst) {
  const test::LogCapture capture;
  on_terminal("xterm", [] {
    auto first = std::make_unique<StatusLine>();
    const StatusLine second;
    first.reset();
    log(LogLevel::info, "during");
  });
  log(LogLevel::info, "after");
  EXPECT_EQ(capture.text(), "during\nafter\n");
}

TEST(StatusLine, DrawsNothingOnADumbTerminal) {
  EXPECT_EQ(on_terminal("dumb", [] { StatusLine().show("text"); }), "");
}

TEST(Format, Bar) {
  EXPECT_EQ(format_bar(0, 4), "[>   ]   0%");
  EXPECT_EQ(format_bar(0.5, 4), "[==> ]  50%");
  EXPECT_EQ(format_bar(0.999, 4), "[===>]  99%");
  EXPECT_EQ(format_bar(7, 4), "[====] 100%");
  EXPECT_EQ(format_bar(NAN, 4), "[>   ]   0%");
}

TEST(Format, Time) {
  EXPECT_EQ(format_duration(59.6), "1:00");
  EXPECT_EQ(format_duration(3 * 3600 + 5 * 60 + 7), "3:05:07");
  EXPECT_EQ(format_time_left(10, 30, 25), "1:15 left");
  EXPECT_EQ(format_time_left(0, 30, 25), "? left");
  EXPECT_EQ(format_time_left(0, 30, 0), "? left");
}

TEST(Format, Bytes) {
  EXPECT_EQ(format_bytes(999), "999 B");
  EXPECT_EQ(format_bytes(999'999), "1.0 MB");
  EXPECT_EQ(format_bytes(440'449'768), "440 MB");
  EXPECT_EQ(format_bytes(UINT64_MAX), "18 EB");
}

}  // namespace
}  // namespace mezzo::io
