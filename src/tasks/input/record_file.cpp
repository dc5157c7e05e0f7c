#include "tasks/input/record_file.h"

#include <cstddef>

#include "base/fail.h"
#include "base/join.h"
#include "io/files/checksum.h"
#include "tasks/labels/labels.h"

namespace mezzo::tasks {

DataFile data_file(const Options& options, const std::filesystem::path& path) {
  const auto published = options.published.find(path);
  DataFile file = published != options.published.end() ? published->second : DataFile(path);
  if (!options.encoding.empty()) file.encoding = options.encoding;
  file.header = options.header;
  file.unlabelled = options.unlabelled;
  file.class_names = declared_classes(options);
  return file;
}

std::string recipe_of(const Options& options, const InputFile& input, const TextColumns& like,
                      std::span<const std::string> more) {
  const DataFile file = data_file(options, input.path);
  const std::vector<std::filesystem::path> paths = paths_of(file);
  std::string recipe = io::checksum_of_all(paths);
  if (recipe.empty() || std::ranges::any_of(more, &std::string::empty)) return "";
  const auto add = [&](const auto&... parts) { (io::append_bytes(parts, recipe), ...); };
  const Settings& settings = options.settings;
  add(settings.task, settings.hierarchical, settings.columns, like, input.split, file.encoding,
      file.header.has_value(), file.header.value_or(false), file.unlabelled.has_value(),
      file.unlabelled.value_or(""), file.class_names);
  for (const auto& [column, names] : file.column_classes) add(column, names);
  for (const std::filesystem::path& path : paths) add(path.native());
  for (const std::string& part : more) add(part);
  return recipe;
}

void refuse_changed_file(const InputFile& input, const std::string& before,
                         const std::string& after) {
  if (before != after)
    fail("{} changed while it was read. Start again once it is whole", input.path.string());
}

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
