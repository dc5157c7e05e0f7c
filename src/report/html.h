#pragma once

#include <cstddef>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>

namespace mezzo::report {

// Markup with a {} for each of N values. It must be a constant, so it cannot come from a file.
template <std::size_t N>
struct Pattern {
  consteval Pattern(const char* literal) : markup(literal) {  // NOLINT(google-explicit-constructor)
    std::size_t slots = 0;
    for (auto at = markup.find("{}"); at != std::string_view::npos;
         at = markup.find("{}", at + 2)) {
      ++slots;
    }
    if (slots != N) throw std::logic_error("a pattern needs one {} for each value");
  }

  std::string_view markup;
};

// A piece of a page. Markup gets in only through a Pattern, and every other string is escaped, for
// an element's content or a quoted attribute alike.
class Html {
 public:
  Html() = default;
  explicit Html(std::string_view text);

  // Each value is text or Html.
  template <class... Values>
  static Html of(Pattern<sizeof...(Values)> pattern, const Values&... values) {
    return fill(pattern.markup, {Html(values)...});
  }

  template <class... Values>
  void add(Pattern<sizeof...(Values)> pattern, const Values&... values) {
    *this += of(pattern, values...);
  }

  void operator+=(const Html& other) { markup_ += other.markup_; }

  bool empty() const { return markup_.empty(); }
  const std::string& markup() const { return markup_; }

 private:
  static Html fill(std::string_view pattern, std::initializer_list<Html> values);

  std::string markup_;
};

}  // namespace mezzo::report
