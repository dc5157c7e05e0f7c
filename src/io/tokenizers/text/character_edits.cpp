#include "io/tokenizers/text/character_edits.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <optional>

#include "io/tokenizers/text/characters.h"

namespace mezzo::tokenizers {
namespace {

// 0 for a starter, which is all but some combining marks.
int combining_class(char32_t c) {
  return utf8proc_get_property(static_cast<utf8proc_int32_t>(c))->combining_class;
}

std::optional<char32_t> composite_of(char32_t starter, char32_t c) {
  std::array pair{static_cast<utf8proc_int32_t>(starter), static_cast<utf8proc_int32_t>(c)};
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  if (utf8proc_normalize_utf32(pair.data(), pair.size(), options) != 1) return std::nullopt;
  return pair.front();
}

}  // namespace

void CharacterEdits::add_replacement(TextView old_text, std::string_view new_text) {
  uint32_t unused = 0;
  for_each_character(old_text.bytes, [&](Character, size_t at) {
    origins_.push_back(old_text.origin(at));
    ++unused;
  });
  for_each_character(new_text, [&](Character c, size_t) {
    edits_.push_back({c.code, std::min(unused, 1U)});
    unused -= edits_.back().uses;
  });
  if (!edits_.empty()) edits_.back().uses += unused;
}

void CharacterEdits::add_decomposed(char32_t c, TextSpan origin, bool compatibility) {
  std::array<utf8proc_int32_t, 18> parts;  // Unicode's longest decomposition, that of U+FDFA.
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (compatibility ? UTF8PROC_COMPAT : 0));
  const utf8proc_ssize_t count = utf8proc_decompose_char(
      static_cast<utf8proc_int32_t>(c), parts.data(), parts.size(), options, nullptr);
  origins_.push_back(origin);
  for (utf8proc_ssize_t i = 0; i < std::min(count, std::ssize(parts)); ++i) {
    edits_.push_back({static_cast<char32_t>(parts[i]), i == 0 ? 1U : 0U});
  }
}

void CharacterEdits::sort_marks() {
  const auto class_of = [](const Edit& edit) { return combining_class(edit.code); };
  for (auto marks = edits_.begin(); marks != edits_.end();) {
    const auto starter = std::ranges::find(marks, edits_.end(), 0, class_of);
    if (starter - marks > 1) std::ranges::stable_sort(marks, starter, {}, class_of);
    marks = starter == edits_.end() ? starter : starter + 1;
  }
}

void CharacterEdits::compose() {
  size_t kept = 0;
  Edit* starter = nullptr;
  int blocking_class = -1;  // That of the last mark kept since `starter`.
  for (const Edit edit : edits_) {
    const int own_class = combining_class(edit.code);
    if (starter && own_class > blocking_class) {
      if (const std::optional<char32_t> composite = composite_of(starter->code, edit.code)) {
        *starter = {*composite, starter->uses + edit.uses};
        continue;
      }
    }
    edits_[kept] = edit;
    if (own_class == 0) starter = &edits_[kept];
    blocking_class = own_class == 0 ? -1 : own_class;
    ++kept;
  }
  edits_.resize(kept);
}

}  // namespace mezzo::tokenizers
