#pragma once

#include <algorithm>
#include <format>
#include <span>
#include <string>
#include <string_view>

// Dotted paths of modules and parameters. As in peft, any end of a module's path names it.
namespace mezzo {

inline bool is_named(std::string_view module, std::string_view name) {
  return std::format(".{}", module).ends_with(std::format(".{}", name));
}

inline bool is_named_by_any(std::string_view module, std::span<const std::string> names) {
  return std::ranges::any_of(names,
                             [&](const std::string& name) { return is_named(module, name); });
}

inline bool lies_in(std::string_view parameter, std::string_view module_name) {
  return std::format(".{}", parameter).find(std::format(".{}.", module_name)) != std::string::npos;
}

inline bool lies_in_any(std::string_view parameter, std::span<const std::string> module_names) {
  return std::ranges::any_of(module_names,
                             [&](const std::string& name) { return lies_in(parameter, name); });
}

inline std::string without_prefix(std::string name, std::string_view prefix) {
  if (name.starts_with(std::format("{}.", prefix))) name.erase(0, prefix.size() + 1);
  return name;
}

// The first part of the path.
inline std::string module_of(const std::string& name) {
  return name.substr(0, name.find('.'));
}

inline bool is_lora_factor(std::string_view parameter) {
  return parameter.find(".lora_") != std::string_view::npos;
}

}  // namespace mezzo
