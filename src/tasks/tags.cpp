#include "tasks/tags.h"

#include <algorithm>
#include <cstddef>
#include <format>

#include "core/log.h"
#include "io/text/conll_layout.h"
#include "io/text/string_utils.h"

namespace mezzo::tasks {
namespace {

bool are_numbers(std::span<const std::string> tags) {
  return !tags.empty() && std::ranges::all_of(tags, is_digits);
}

// Unlike LABEL_0, or the classes of a model for whole texts.
bool name_entities(std::span<const std::string> classes) {
  return !entity_types(classes).empty();
}

}  // namespace

std::vector<std::string> classes_for_tags(std::vector<std::string> tags,
                                          std::vector<std::string> known) {
  std::vector<std::string> numbers;
  numbers.reserve(known.size());
  for (size_t id = 0; id < known.size(); ++id) numbers.push_back(std::to_string(id));
  const auto is_known = [&](const std::string& tag) {
    return std::ranges::count(numbers, tag) > 0;
  };
  if (name_entities(known) && std::ranges::all_of(tags, is_known)) return known;
  return tags;
}

TagReading read_tags(std::span<const std::string> tags, std::span<const std::string> classes,
                     bool named_here, const std::filesystem::path& file) {
  const bool numbered = are_numbers(tags);
  TagReading reading{
      .ids = named_here && !numbered ? ids_by_name(classes) : match_labels(tags, classes),
      .names = {classes.begin(), classes.end()},
      .forms_entities = !numbered || name_entities(classes)};
  add_unseen_labels(reading.ids, tags, std::ssize(classes), file);
  for (const std::string& tag : tags) {
    const auto id = static_cast<size_t>(reading.ids.at(tag));
    if (id >= reading.names.size()) reading.names.resize(id + 1);
    // The file's B-PER says more than the model's LABEL_1.
    if (!numbered || id >= classes.size()) reading.names[id] = tag;
  }
  if (!reading.forms_entities) {
    log(LogLevel::warning,
        std::format("{}: the tags are numbers, and entities need names such as B-PER, so "
                    "precision, recall and F1 are null. Write the names in the file, or give every "
                    "number one under id2label in the model's config.json",
                    file.string()));
  }
  return reading;
}

std::set<std::string> entity_types(std::span<const std::string> tags) {
  std::set<std::string> types;
  for (const std::string& tag : tags) {
    if (tag != "O" && is_entity_tag(tag)) types.insert(tag.substr(2));
  }
  return types;
}

}  // namespace mezzo::tasks
