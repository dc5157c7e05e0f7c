#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mezzo {

// The labels that mean "none": -100, and those of unlabelled, which takes one label or a list as
// JSON or Python writes it.
class Unlabelled {
 public:
  static constexpr std::string_view kAlways = "-100";

  explicit Unlabelled(const std::optional<std::string>& option);

  bool is_given(std::string_view label) const;
  bool contains(std::string_view label) const;

  // The option with these labels added to it, ready to paste.
  std::string option_with(const std::vector<std::string>& labels) const;

 private:
  std::vector<std::string> given_;
};

}  // namespace mezzo
