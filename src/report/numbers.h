#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Numbers as the page shows them.
namespace mezzo::report {

// "0.6931", "65,536", "5e-5". A value that is missing or not finite is a dash.
std::string number(std::optional<double> value, int digits = 4);

// "1,200"
std::string integer(int64_t value);

// "1 step", "1,200 steps"
std::string count_of(int64_t count, std::string_view noun);

// "2.5%"
std::string percent(double share);

// "4.2 s", "3 min 7 s", "26 h 5 min"
std::string duration(double seconds);

}  // namespace mezzo::report
