#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

// When two labels are the same, and when they are only alike.
namespace mezzo {

// What the eye cannot tell apart is made equal: accents are composed, invisible characters go, and
// any run of white space is one space, or none at either end.
std::string normalized_label(std::string_view label);

// Also undoes how spreadsheets and pandas write the label 1: as 1.0, 1,0 or 1.00E+00. Codes such as
// 007, 038.0 and 2E1 stay.
std::string canonical_label(std::string_view label, bool decimal_commas = false);

// Equal for labels that differ only in letter case, in width, in the quotes around them, in a full
// stop after them, or in which of ' ', '_' and '-' joins their words.
std::string folded_label(std::string_view label);

// Finds a class by a label in constant time.
class ClassFinder {
 public:
  explicit ClassFinder(std::span<const std::string> classes);

  // The first class with this name, once both are normalized.
  std::optional<int64_t> named(std::string_view label) const;
  // That, or else the only class that the label is another spelling of.
  std::optional<int64_t> alike(std::string_view label) const;

 private:
  using Ids = std::unordered_map<std::string, std::optional<int64_t>>;  // Empty if several.

  Ids by_name_;
  Ids by_folded_;
  Ids by_number_;
};

}  // namespace mezzo
