#include "tasks/labels/tags.h"

#include <algorithm>
#include <ranges>
#include <string_view>

#include "metrics/tag.h"

namespace mezzo::tasks {
namespace {

template <class Tags>
bool has_prefix(const Tags& tags, std::string_view prefixes) {
  return std::ranges::any_of(tags, [&](const std::string& text) {
    const metrics::Tag tag = metrics::parse_tag(text);
    return tag.is_prefixed() && tag.is_any(prefixes);
  });
}

}  // namespace

bool form_entities(std::span<const std::string> tags) {
  return std::ranges::any_of(tags, [](const std::string& text) {
    const metrics::Tag tag = metrics::parse_tag(text);
    return tag.is_prefixed() || tag.prefix == 'O';
  });
}

std::set<std::string> entity_types(std::span<const std::string> tags) {
  std::set<std::string> types;
  if (!form_entities(tags)) return types;
  for (const std::string& text : tags) {
    const std::string_view type = metrics::parse_tag(text).type;
    if (type != metrics::Tag::kNoType) types.emplace(type);
  }
  return types;
}

void write_in_scheme_of(std::span<const std::string> classes,
                        std::map<std::string, std::string>& tags) {
  constexpr std::string_view kClosing = "ESLU";
  std::string_view written;  // What each of those becomes.
  if (!has_prefix(classes, "LU") && has_prefix(classes, "ES")) {
    written = "ESES";
  } else if (has_prefix(classes, "LU") && !has_prefix(classes, "ES")) {
    written = "LULU";
  } else if (!has_prefix(classes, kClosing)) {
    // Without a B on both sides, only E can part two entities that touch.
    const bool have_b = has_prefix(classes, "B") && has_prefix(tags | std::views::values, "BSU");
    written = have_b ? "IBIB" : "ESES";
  } else {
    return;
  }
  for (std::string& text : tags | std::views::values) {
    const metrics::Tag tag = metrics::parse_tag(text);
    if (tag.is_any(kClosing)) text[tag.prefix_at] = written[kClosing.find(tag.prefix)];
  }
}

}  // namespace mezzo::tasks
