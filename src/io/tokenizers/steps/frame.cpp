#include "io/tokenizers/steps/frame.h"

#include <algorithm>

namespace mezzo::tokenizers {

std::vector<Frame::Special> Frame::specials() const {
  std::vector<Special> all = before;
  all.insert(all.end(), between.begin(), between.end());
  all.insert(all.end(), after.begin(), after.end());
  return all;
}

bool Frame::has_type_ids() const {
  return first_type != 0 || second_type != 0 ||
         std::ranges::any_of(specials(), [](Special special) { return special.type != 0; });
}

Encoding Frame::wrap(std::span<const int32_t> first, std::span<const int32_t> second,
                     bool typed) const {
  Encoding encoding;
  encoding.ids.reserve(size() + first.size() + second.size());
  const auto append = [&](std::span<const int32_t> ids, int32_t type) {
    if (typed && !ids.empty() && (type != 0 || !encoding.type_ids.empty())) {
      encoding.type_ids.resize(encoding.ids.size(), 0);
      encoding.type_ids.resize(encoding.ids.size() + ids.size(), type);
    }
    encoding.ids.insert(encoding.ids.end(), ids.begin(), ids.end());
  };
  const auto append_specials = [&](const std::vector<Special>& run) {
    for (const Special& special : run) append({&special.id, 1}, special.type);
  };
  append_specials(before);
  append(first, first_type);
  append_specials(between);
  append(second, second_type);
  append_specials(after);
  return encoding;
}

}  // namespace mezzo::tokenizers
