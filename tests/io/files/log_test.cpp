#include "mezzo/core/log.h"

#include <gmock/gmock.h>

#include "base/fail.h"
#include "base/printable.h"
#include "io/files/helpers.h"
#include "support/log_capture.h"

namespace mezzo {
namespace {

TEST(Log, ShowsControlCodesAndStrayBytesAsText) {
  const test::LogCapture capture;
  log(LogLevel::info, "\x1b[2J\r\n\t\x7f \u009b\u202e\u202c \x9b\xe9 да 日本 🙂 C:\\x \xe6\x97");
  const std::string shown =
      R"(\x1b[2J\x0d\n\t\x7f \u009b\u202e\u202c \x9b\xe9 да 日本 🙂 C:\x \xe6\x97)";
  EXPECT_EQ(capture.text(), shown + '\n');
  EXPECT_EQ(safe_to_print(shown), shown);
}

TEST(Log, SoDoesAnError) {
  EXPECT_THAT([] { fail("the label '{}'", "\x1b[2J"); }, test::fails_with(R"('\x1b[2J')"));
}

TEST(Log, HidesPasswords) {
  EXPECT_EQ(safe_to_print("at https://me:p@ss@hub.invalid/a@b, not me@example.invalid"),
            "at https://***@hub.invalid/a@b, not me@example.invalid");
  test::ScopedEnvironment environment;
  environment.set("https_proxy", "http://me:a/b c@proxy.invalid");
  EXPECT_EQ(safe_to_print("bad proxy 'http://me:a/b c@proxy.invalid'"),
            "bad proxy 'http://***@proxy.invalid'");
}

}  // namespace
}  // namespace mezzo
