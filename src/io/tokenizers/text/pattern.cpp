#include "io/tokenizers/text/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <new>
#include <utility>

#include "base/fail.h"
#include "io/files/damage.h"
#include "io/limits.h"
#include "io/strings/string_utils.h"
#include "io/tokenizers/text/characters.h"

namespace mezzo::tokenizers {
namespace {

PCRE2_SPTR code_units(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

std::string describe_error(int code) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

// The construct that starts `rest`, if it has another meaning in PCRE2 than in Oniguruma.
std::string_view false_friend(std::string_view rest, bool in_class) {
  const std::string_view two = rest.substr(0, 2);
  if (two.starts_with('\\')) return two.find_first_of("wWbBhHvVQ") == 1 ? two : "";
  if (in_class) return two.starts_with('[') || two == "&&" ? two : "";
  if (two == "(?") {
    const std::string_view flags = rest.substr(0, rest.find_first_not_of("imx-", 2));
    return flags.find('m') == std::string_view::npos ? "" : flags;
  }
  if (two.starts_with('{')) {  // `{2}+` repeats the repeat, and `{2}?` makes it optional.
    const size_t end = rest.find_first_not_of("0123456789,", 1);
    const std::string_view after = end == std::string_view::npos ? "" : rest.substr(end, 2);
    if (after == "}+" || (after == "}?" && rest.find(',') > end)) return rest.substr(0, end + 2);
  }
  return "";
}

}  // namespace

Pattern::Pattern(std::string_view expression, uint32_t options, std::string origin)
    : origin_(std::move(origin)) {
  int error = 0;
  PCRE2_SIZE position = 0;
  code_.reset(pcre2_compile(code_units(expression), expression.size(), options | PCRE2_UTF, &error,
                            &position, nullptr),
              pcre2_code_free);
  if (!code_) {
    fail("{}: the pattern {} cannot be compiled: {}", origin_, excerpt(expression),
         describe_error(error));
  }
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);  // If it cannot, PCRE2 interprets.
}

Pattern Pattern::literal(std::string_view text, std::string origin) {
  limits::kPatternBytes.check(text.size(), origin);
  return {text, PCRE2_LITERAL, std::move(origin)};
}

Pattern Pattern::from_pcre(std::string_view expression, std::string origin) {
  return {expression, PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, std::move(origin)};
}

Pattern Pattern::from_oniguruma(std::string_view expression, std::string origin) {
  limits::kPatternBytes.check(expression.size(), origin);
  std::string translated;
  bool in_class = false;
  for (std::string_view rest = expression; !rest.empty();) {
    if (const std::string_view construct = false_friend(rest, in_class); !construct.empty()) {
      fail("{}: {} in the pattern {} is not implemented", origin, io::printable(construct),
           excerpt(expression));
    }
    const std::string_view unit = rest.substr(0, rest.starts_with('\\') ? 2 : 1);
    if (unit == "[" || unit == "]") in_class = unit == "[";
    // PCRE2's own \s still counts U+180E.
    if (unit == R"(\s)") {
      translated += R"(\p{White_Space})";
    } else if (unit == R"(\S)") {
      translated += R"(\P{White_Space})";
    } else {
      translated += unit;
    }
    rest.remove_prefix(unit.size());
  }
  return from_pcre(translated, std::move(origin));
}

void Pattern::for_each_match(std::string_view utf8,
                             const std::function<void(size_t, size_t)>& visit) const {
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  if (!match) throw std::bad_alloc();
  const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match.get());

  bool after_match = false;
  for (size_t from = 0;;) {
    // Checking the text at each match would take quadratic time.
    const int result = pcre2_match(code_.get(), code_units(utf8), utf8.size(), from,
                                   PCRE2_NO_UTF_CHECK, match.get(), nullptr);
    if (result == PCRE2_ERROR_NOMATCH) return;
    if (result < 0) {
      fail("{}: a pattern cannot search the text {}: {}", origin_, excerpt(utf8.substr(from)),
           describe_error(result));
    }
    // An empty match that touches the one before does not count.
    after_match = !after_match || bounds[1] > from;
    if (after_match) {
      from = bounds[1];
      visit(bounds[0], bounds[1]);
    } else {
      if (from == utf8.size()) return;
      from += character_at(utf8, from).size;
    }
  }
}

}  // namespace mezzo::tokenizers
