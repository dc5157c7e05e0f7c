#include "base/fail.h"

#include <algorithm>

#include "base/printable.h"
#include "mezzo/core/log.h"

namespace mezzo {
namespace {

std::string_view pop_run_of(std::string_view letters, std::string_view& text) {
  const std::string_view run = text.substr(0, text.find_first_not_of(letters));
  text.remove_prefix(run.size());
  return run;
}

std::string with_option_names(std::string_view format) {
  constexpr std::string_view kName = "abcdefghijklmnopqrstuvwxyz0123456789_";
  std::string named;
  for (size_t at = format.find('@'); at != std::string_view::npos; at = format.find('@')) {
    named += format.substr(0, at);
    format.remove_prefix(at + 1);
    if (format.empty() || format.front() < 'a' || format.front() > 'z') {
      named += '@';
      continue;
    }
    const std::string_view option = pop_run_of(kName, format);
    const bool has_value = !pop_run_of("=", format).empty();
    const std::string_view letters = format.starts_with('{') ? "{}" : kName;
    named += option_name(option, has_value ? pop_run_of(letters, format) : "");
  }
  return named.append(format);
}

}  // namespace

std::string format_message(std::string_view format, std::format_args args) {
  return std::vformat(with_option_names(format), args);
}

void fail_formatted(std::string_view format, std::format_args args) {
  throw InputError(safe_to_print(format_message(format, args)));
}

}  // namespace mezzo
