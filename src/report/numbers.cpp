#include "report/numbers.h"

#include <cmath>
#include <format>

namespace mezzo::report {

std::string number(std::optional<double> value, int digits) {
  if (!value || !std::isfinite(*value)) return "–";
  if (*value == 0) return "0";  // also for -0
  const double magnitude = std::abs(*value);
  if (magnitude >= 999.5 && magnitude < 1e6) return integer(std::llround(*value));
  if (magnitude >= 1e-3 && magnitude < 1e6) return std::format("{:.{}g}", *value, digits);

  const std::string scientific = std::format("{:.{}e}", *value, digits - 1);
  const std::size_t e = scientific.find('e');
  const std::size_t last = scientific.find_last_not_of('0', e - 1);
  return std::format("{}e{}", scientific.substr(0, scientific[last] == '.' ? last : last + 1),
                     std::stoi(scientific.substr(e + 1)));
}

std::string integer(int64_t value) {
  std::string text = std::to_string(value);
  const std::size_t sign = value < 0 ? 1 : 0;
  for (std::size_t end = text.size(); end > sign + 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string count_of(int64_t count, std::string_view noun) {
  return std::format("{} {}{}", integer(count), noun, count == 1 ? "" : "s");
}

std::string percent(double share) {
  return number(100 * share, 3) + '%';
}

std::string duration(double seconds) {
  if (seconds < 60 || seconds > 1e9) return number(seconds, 3) + " s";
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return std::format("{} min {} s", whole / 60, whole % 60);
  return std::format("{} h {} min", whole / 3600, whole % 3600 / 60);
}

}  // namespace mezzo::report
