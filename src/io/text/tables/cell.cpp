#include "io/text/tables/cell.h"

#include <format>
#include <utility>

#include "base/fail.h"
#include "io/limits.h"
#include "io/strings/string_utils.h"
#include "io/strings/written_list.h"

namespace mezzo {

bool Cell::parse_list() {
  if (std::optional<std::vector<std::string>> texts = parse_written_list(value_.text)) {
    limits::kRecordValues.check(texts->size(), table_.file, line_);
    value_ = {.kind = Value::Kind::list, .line = value_.line};
    for (std::string& text : *texts) {
      value_.items.push_back({.kind = Value::Kind::text, .line = line_, .text = std::move(text)});
    }
  }
  return value_.kind == Value::Kind::list;
}

std::string Cell::take_text(std::string_view list_advice) {
  if (value_.kind == Value::Kind::text) return std::move(value_.text);
  if (value_.kind == Value::Kind::null) refuse("is missing or null");
  const bool is_list = value_.kind == Value::Kind::list;
  refuse(std::format("holds {}, but each record needs a single value there{}",
                     is_list ? "a list" : "an object",
                     is_list ? format_message(list_advice, std::make_format_args()) : ""));
}

std::vector<std::string> Cell::take_texts() {
  if (value_.kind != Value::Kind::list) return {take_text()};
  std::vector<std::string> texts;
  for (Value& item : value_.items) {
    if (item.kind != Value::Kind::text) {
      refuse(std::format("holds a list whose item {} is not a text or a number", texts.size() + 1));
    }
    texts.push_back(std::move(item.text));
  }
  return texts;
}

std::vector<std::string> Cell::take_names(std::string_view joiners) {
  if (parse_list()) return take_texts();
  const std::string text = take_text();
  std::string_view joined = trim(text);
  if (joined.starts_with('[')) {
    if (!joined.ends_with(']') || joined.find_first_of("[{'\"", 1) != std::string_view::npos) {
      refuse(std::format("holds {}, which is not a well-formed list", excerpt(joined)));
    }
    joined = joined.substr(1, joined.size() - 2);
  }
  std::vector<std::string> names;
  for (const std::string_view piece : pieces(joined, joiners)) {
    if (!trim(piece).empty()) names.emplace_back(trim(piece));
  }
  return names;
}

std::vector<std::string_view> Cell::pieces(std::string_view text,
                                           std::string_view separators) const {
  std::vector<std::string_view> found = split(text, separators, limits::kRecordValues.most);
  limits::kRecordValues.check(found.size(), table_.file, line_);
  return found;
}

void Cell::refuse(std::string_view problem) const {
  fail("{}:{}: column {} {}", table_.file, line_, excerpt(column_reference(table_, column_)),
       problem);
}

}  // namespace mezzo
