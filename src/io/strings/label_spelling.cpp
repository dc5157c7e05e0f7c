#include "io/strings/label_spelling.h"

#include <utf8proc.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <new>

#include "io/strings/string_utils.h"

namespace mezzo {
namespace {

// `text` is valid UTF-8.
std::string composed(std::string_view text, unsigned options = 0) {
  utf8proc_uint8_t* bytes = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &bytes,
                   static_cast<utf8proc_option_t>(options | UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(bytes, std::free);
  if (size < 0) throw std::bad_alloc();
  return {bytes, bytes + size};
}

bool is_spacing(char32_t c) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(c));
  return (c >= U'\t' && c <= U'\r') || c == 0x85 || category == UTF8PROC_CATEGORY_ZS ||
         category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

// The soft hyphen, the spaces of no width and the marks of direction. Not the two joiners, which
// change how Persian words and emoji are drawn.
bool is_invisible(char32_t c) {
  return c == 0xAD || c == 0x200B || c == 0x200E || c == 0x200F || (c >= 0x202A && c <= 0x202E) ||
         c == 0x2060 || c == 0xFEFF;
}

}  // namespace

std::string normalized_label(std::string_view label) {
  std::string text;
  bool is_ascii = true;
  while (!label.empty()) {
    const char32_t c = pop_code_point(label).value_or(kReplacementCharacter);
    if (is_spacing(c)) {
      if (!text.empty() && text.back() != ' ') text += ' ';
    } else if (!is_invisible(c)) {
      append_utf8(c, text);
      is_ascii = is_ascii && c < 0x80;
    }
  }
  if (text.ends_with(' ')) text.pop_back();
  return is_ascii ? text : composed(text);
}

std::string canonical_label(std::string_view label, bool decimal_commas) {
  constexpr double kLargestExactInteger = 0x1p53;
  constexpr std::string_view kMinusSign = "\u2212";
  std::string text = normalized_label(label);
  std::string number = text.starts_with(kMinusSign) ? "-" + text.substr(kMinusSign.size()) : text;
  if (decimal_commas) std::ranges::replace(number, ',', '.');
  const bool is_code = number.size() > 1 && number[0] == '0' && is_digits(number.substr(1, 1));
  const std::optional<double> value = parse_number(number);
  if (!value || is_code || number.find_first_of(".+-") == std::string::npos ||
      *value != std::trunc(*value) || std::abs(*value) > kLargestExactInteger) {
    return text;
  }
  return std::to_string(static_cast<int64_t>(*value));
}

std::string folded_label(std::string_view label) {
  std::string text = composed(normalized_label(label),
                              unsigned{UTF8PROC_COMPAT} | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
  const size_t first = text.find_first_not_of("'\"");
  const size_t last = text.find_last_not_of("'\".");
  if (last == std::string::npos || parse_number(text)) return text;
  std::string folded;
  for (size_t i = first; i <= last; ++i) {
    const bool joins = i > first && i < last && (text[i] == '_' || text[i] == '-');
    const char c = joins ? ' ' : text[i];
    if (c != ' ' || !folded.ends_with(' ')) folded += c;
  }
  return folded;
}

ClassFinder::ClassFinder(std::span<const std::string> classes) {
  for (int64_t id = 0; id < std::ssize(classes); ++id) {
    if (!by_name_.try_emplace(normalized_label(classes[id]), id).second) continue;
    const auto add = [&](Ids& ids, const std::string& key) {
      if (const auto [entry, is_new] = ids.try_emplace(key, id); !is_new) entry->second.reset();
    };
    add(by_folded_, folded_label(classes[id]));
    add(by_number_, canonical_label(classes[id]));
  }
}

std::optional<int64_t> ClassFinder::named(std::string_view label) const {
  const auto found = by_name_.find(normalized_label(label));
  return found != by_name_.end() ? found->second : std::nullopt;
}

std::optional<int64_t> ClassFinder::alike(std::string_view label) const {
  if (const auto id = named(label)) return id;
  if (const auto found = by_folded_.find(folded_label(label)); found != by_folded_.end()) {
    return found->second;
  }
  // A table's 38.0 is read as 38, and JSON's "38.0" is not. But "38.0" is never "38.00".
  if (const auto found = by_number_.find(normalized_label(label)); found != by_number_.end()) {
    return found->second;
  }
  if (label.find('.') != std::string_view::npos) label.remove_prefix(label.find_first_not_of('0'));
  return named(canonical_label(label));
}

}  // namespace mezzo
