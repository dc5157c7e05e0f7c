#pragma once

#include <charconv>
#include <format>
#include <functional>
#include <limits>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>
#include <vector>

#include "base/fail.h"
#include "cli/problems.h"
#include "cli/words.h"

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's.
class App;
}  // namespace CLI

namespace mezzo::cli {

// The numbers that a flag takes.
struct Range {
  double low;
  double high;
  const char* text;
};

// The limits keep products of two numbers within 64 bits.
constexpr double kTiny = std::numeric_limits<double>::min();
constexpr Range kCount{1, 1e9, "a whole number from 1 to 1e9"};
constexpr Range kPositive{kTiny, 1e9, "a number above 0, up to 1e9"};
constexpr Range kSteps{0, 1e9, "a number from 0 to 1e9"};
constexpr Range kNotNegative{0, 1e38, "a finite number, 0 or more"};
constexpr Range kShare{0, 1, "a number from 0 to 1"};
constexpr Range kSeed{0, 0x1p64, "a whole number, 0 or more"};
constexpr Range kBeta{0, 1 - 1e-16, "a number from 0 to below 1"};

template <class Number>
Number parse_number(std::string_view flag, const std::string& text, const Range& range) {
  Number value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  const auto real = static_cast<double>(value);
  const bool in_range = real >= range.low && real <= range.high;  // Never a NaN.
  if (error != std::errc() || stop != end || !in_range) {
    fail("{} needs {}, not '{}'", flag, range.text, text);
  }
  return value;
}

// A flag that takes a value, as --help shows it.
struct ValueFlag {
  const char* name;
  const char* type;
  const char* help;
  std::string initial;
  bool required = false;
  bool may_be_empty = false;
};

// The flags of one verb, over CLI11. Each writes to a target that must outlive the set.
class FlagSet {
 public:
  FlagSet(const std::string& verb, const std::string& summary, Problems& problems);
  FlagSet(const FlagSet&) = delete;
  FlagSet& operator=(const FlagSet&) = delete;
  ~FlagSet();

  // The heading of the flags that follow.
  void begin_group(const char* heading);

  void value(const ValueFlag& flag, const std::function<void(const std::string&)>& set);
  void boolean(const char* name, const char* help, const std::function<void(bool)>& set);

  void boolean(const char* name, bool& target, const char* help) {
    boolean(name, help, [&target](bool on) { target = on; });
  }

  template <class Text>
  void text(const ValueFlag& flag, Text& target) {
    value(flag, [&target](const std::string& word) { target = word; });
  }

  // A target that starts out of range is unset, and shows no default.
  template <class Number, class Target>
  void number(const char* name, Target& target, const Range& range, const char* help) {
    ValueFlag flag{name, std::is_integral_v<Number> ? "N" : "X", help};
    if constexpr (std::is_arithmetic_v<Target>) {
      if (static_cast<double>(target) >= range.low) flag.initial = std::format("{}", target);
    }
    value(flag, [name, &target, range](const std::string& word) {
      target = parse_number<Number>(name, word, range);
    });
  }

  bool knows(const std::string& name) const;
  std::vector<std::string> names() const;
  std::string help() const;

  // Throws InputError.
  [[noreturn]] void refuse_without(std::string_view flag) const;

  // Sets the targets of `flags`, which it knows. A bad value or a missing flag is a problem.
  void apply(std::span<const Flag> flags);

  // This comes after apply.
  bool given(const std::string& name) const;

 private:
  std::vector<std::string> spell_for_cli11(const Flag& flag) const;

  std::unique_ptr<CLI::App> app_;
  Problems& problems_;
  const char* group_ = "";
  std::set<std::string> may_be_empty_;
};

}  // namespace mezzo::cli
