#include "metrics/words.h"

#include <utf8proc.h>

#include <array>
#include <iterator>
#include <utility>

#include "io/strings/string_utils.h"
#include "metrics/counts.h"

namespace mezzo::metrics {
namespace {

// In this order, so that "&amp;lt;" becomes "<".
constexpr auto kReplacements = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"<skipped>", ""},
    {"-\n", ""},
    {"&quot;", "\""},
    {"&amp;", "&"},
    {"&lt;", "<"},
    {"&gt;", ">"},
});

// All ASCII punctuation but the apostrophe, comma, hyphen and period.
constexpr std::string_view kAlwaysSplit = "!\"#$%&()*+/:;<=>?@[\\]^_`{|}~";

char32_t pop_character(std::string_view& text) {
  return pop_code_point(text).value_or(kReplacementCharacter);
}

const utf8proc_property_t& properties(char32_t c) {
  return *utf8proc_get_property(static_cast<utf8proc_int32_t>(c));
}

bool is_space(char32_t c) {
  const auto direction = properties(c).bidi_class;
  return properties(c).category == UTF8PROC_CATEGORY_ZS || direction == UTF8PROC_BIDI_CLASS_WS ||
         direction == UTF8PROC_BIDI_CLASS_B || direction == UTF8PROC_BIDI_CLASS_S;
}

// Whether the first character is a cased letter, once marks and punctuation inside words are
// skipped.
bool begins_with_cased_letter(auto first, const auto& last) {
  for (; first != last; ++first) {
    switch (properties(*first).category) {
      case UTF8PROC_CATEGORY_LU:
      case UTF8PROC_CATEGORY_LL:
      case UTF8PROC_CATEGORY_LT:
        return true;
      case UTF8PROC_CATEGORY_MN:
      case UTF8PROC_CATEGORY_ME:
      case UTF8PROC_CATEGORY_CF:
      case UTF8PROC_CATEGORY_LM:
      case UTF8PROC_CATEGORY_SK:
        break;
      default:
        if (std::u32string_view(U"'.:\u00B7\u0387‘’").find(*first) == std::u32string_view::npos)
          return false;
    }
  }
  return false;
}

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

bool is_period_or_comma(char c) {
  return c == '.' || c == ',';
}

// Puts spaces around one character, the first (0) or second (1), of each pair that matches. As
// with a regular expression, pairs do not overlap.
std::string set_apart(std::string_view text, size_t which, bool (*matches)(char, char)) {
  std::string result;
  while (!text.empty()) {
    const bool found = text.size() > 1 && matches(text[0], text[1]);
    const size_t length = found ? 2 : 1;
    for (size_t i = 0; i < length; ++i) {
      result += found && i == which ? std::string{' ', text[i], ' '} : std::string{text[i]};
    }
    text.remove_prefix(length);
  }
  return result;
}

}  // namespace

Words split_at_spaces(std::string_view text) {
  Words words(1);
  while (!text.empty()) {
    const std::string_view rest = text;
    if (!is_space(pop_character(text))) {
      words.back() += rest.substr(0, rest.size() - text.size());
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

void require_references(const std::vector<std::vector<std::string>>& references,
                        size_t predictions) {
  require_one_each(references.size(), "lists of references", predictions);
  for (size_t i = 0; i < references.size(); ++i) {
    if (references[i].empty()) fail("cannot score prediction {}: it has no reference", i + 1);
  }
}

std::string_view without_trailing_space(std::string_view text) {
  size_t length = 0;
  for (std::string_view rest = text; !rest.empty();) {
    if (!is_space(pop_character(rest))) length = text.size() - rest.size();
  }
  return text.substr(0, length);
}

std::string lower_case(std::string_view text) {
  std::u32string characters;
  while (!text.empty()) characters += pop_character(text);
  std::string result;
  for (auto c = characters.begin(); c != characters.end(); ++c) {
    if (*c == U'İ') {
      result += "i\u0307";
    } else if (*c == U'Σ' &&
               begins_with_cased_letter(std::reverse_iterator(c), characters.rend()) &&
               !begins_with_cased_letter(c + 1, characters.end())) {
      result += "ς";  // at the end of a word
    } else {
      append_utf8(utf8proc_tolower(static_cast<utf8proc_int32_t>(*c)), result);
    }
  }
  return result;
}

Words tokenize_13a(std::string_view text) {
  std::string plain(text);
  for (const auto& [from, to] : kReplacements) plain = replace_all(plain, from, to);

  std::string line = " ";
  for (const char c : plain) {
    const bool split = kAlwaysSplit.find(c) != std::string_view::npos;
    line += split ? std::string{' ', c, ' '} : std::string{c};
  }
  line += ' ';

  // "3.14" and "1,000" stay whole, and so does "well-known", but not "2-3".
  line = set_apart(line, 1, [](char a, char b) { return !is_digit(a) && is_period_or_comma(b); });
  line = set_apart(line, 0, [](char a, char b) { return is_period_or_comma(a) && !is_digit(b); });
  line = set_apart(line, 1, [](char a, char b) { return is_digit(a) && b == '-'; });
  return split_at_spaces(line);
}

void Ngrams::add(const Words& words) {
  for (size_t first = 0; first + order_ <= words.size(); ++first) {
    std::string ngram;
    for (size_t i = 0; i < order_; ++i) ngram.append(words[first + i]).push_back(' ');
    ++counts_[ngram];
  }
}

std::int64_t Ngrams::count(const std::string& ngram) const {
  const auto found = counts_.find(ngram);
  return found == counts_.end() ? 0 : found->second;
}

}  // namespace mezzo::metrics
