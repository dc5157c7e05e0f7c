#include "tasks/input/record_files.h"

#include <cstddef>

#include "base/join.h"

namespace mezzo::tasks {

std::string describe_columns(std::initializer_list<ColumnRole> roles,
                             std::span<const std::string> unread) {
  constexpr size_t kUnreadShown = 8;
  std::string text;
  const auto add = [&](std::string_view name, std::string_view value) {
    if (value.empty()) return;
    text.append(text.empty() ? " (" : "; ").append(name).append(": ").append(value);
  };
  for (const auto& [role, column, otherwise] : roles) {
    add(role, column.empty() ? std::string(otherwise) : "column " + column);
  }
  add("not read", join(unread, kUnreadShown));
  return text.empty() ? text : text + ")";
}

ColumnRole text_role(const TextColumns& columns) {
  return {"text", columns.text + (columns.has_pair() ? " and " + columns.text_pair : "")};
}

}  // namespace mezzo::tasks
