#include "report/html.h"

#include "io/strings/string_utils.h"

namespace mezzo::report {
namespace {

bool is_control(char32_t code_point) {
  if (code_point == U'\n' || code_point == U'\t') return false;
  return code_point < U' ' || (code_point >= 0x7F && code_point < 0xA0);
}

}  // namespace

Html::Html(std::string_view text) {
  while (!text.empty()) {
    switch (const char32_t code_point = pop_code_point(text).value_or(kReplacementCharacter)) {
      case U'&':
        markup_ += "&amp;";
        break;
      case U'<':
        markup_ += "&lt;";
        break;
      case U'>':
        markup_ += "&gt;";
        break;
      case U'"':
        markup_ += "&quot;";
        break;
      case U'\'':
        markup_ += "&#39;";
        break;
      default:
        append_utf8(is_control(code_point) ? kReplacementCharacter : code_point, markup_);
    }
  }
}

Html Html::fill(std::string_view pattern, std::initializer_list<Html> values) {
  Html result;
  for (const Html& value : values) {
    const std::size_t slot = pattern.find("{}");
    result.markup_.append(pattern.substr(0, slot)).append(value.markup_);
    pattern.remove_prefix(slot + 2);
  }
  result.markup_.append(pattern);
  return result;
}

}  // namespace mezzo::report
