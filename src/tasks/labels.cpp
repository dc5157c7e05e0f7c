#include "tasks/labels.h"

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <format>
#include <optional>
#include <system_error>

#include "core/join.h"
#include "core/letter_case.h"
#include "core/log.h"

namespace mezzo::tasks {
namespace {

using Names = std::span<const std::string>;

constexpr size_t kLabelsShown = 20;

std::optional<int64_t> as_integer(const std::string& text) {
  int64_t value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  return error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

bool is_integer(const std::string& text) {
  return as_integer(text).has_value();
}

LabelIds match_ignoring_case(Names labels, Names classes) {
  LabelIds ids;
  for (const std::string& label : labels) {
    const auto found = std::ranges::find_if(
        classes, [&](const std::string& name) { return ascii_lower(name) == ascii_lower(label); });
    if (found != classes.end()) ids[label] = found - classes.begin();
  }
  return ids;
}

LabelIds match_class_numbers(Names labels, Names classes) {
  if (std::ranges::any_of(classes, is_integer)) return {};
  LabelIds ids;
  for (const std::string& label : labels) {
    const int64_t id = as_integer(label).value_or(-1);
    if (id < 0 || id >= std::ssize(classes)) return {};
    ids[label] = id;
  }
  return ids;
}

}  // namespace

std::vector<std::string> sorted_labels(std::vector<std::string> labels) {
  std::ranges::sort(labels);
  labels.erase(std::ranges::unique(labels).begin(), labels.end());
  if (std::ranges::all_of(labels, is_integer)) std::ranges::stable_sort(labels, {}, as_integer);
  return labels;
}

LabelIds ids_by_name(Names classes) {
  LabelIds ids;
  for (int64_t id = 0; id < std::ssize(classes); ++id) ids.emplace(classes[id], id);
  return ids;
}

LabelIds match_labels(Names labels, Names classes) {
  LabelIds by_name = ids_by_name(classes);
  if (std::ranges::any_of(labels, [&](const auto& label) { return by_name.contains(label); })) {
    return by_name;
  }
  LabelIds ids = match_ignoring_case(labels, classes);
  if (ids.empty()) ids = match_class_numbers(labels, classes);
  if (ids.empty() && labels.size() == classes.size()) ids = ids_by_name(labels);
  if (ids.empty()) return by_name;

  std::vector<std::string> readings;
  readings.reserve(ids.size());
  for (const auto& [label, id] : ids) {
    readings.push_back(std::format("'{}' as {}", label, classes[id]));
  }
  log(LogLevel::warning, std::format("the model names its classes differently; reading {}",
                                     join(readings, kLabelsShown)));
  return ids;
}

void add_unseen_labels(LabelIds& ids, Names labels, int64_t classes,
                       const std::filesystem::path& file) {
  std::vector<std::string> unseen;
  for (const std::string& label : labels) {
    if (ids.try_emplace(label, classes + std::ssize(unseen)).second) {
      unseen.push_back(std::format("'{}'", label));
    }
  }
  if (unseen.empty()) return;
  log(LogLevel::warning,
      std::format("{} has labels that training never saw: {}. They count as misses and are "
                  "left out of eval_loss",
                  file.string(), join(unseen, kLabelsShown)));
}

}  // namespace mezzo::tasks
