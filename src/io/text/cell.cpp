#include "io/text/cell.h"

#include <format>
#include <utility>

#include "core/fail.h"
#include "io/text/column_finder.h"
#include "io/text/string_utils.h"

namespace mezzo {

std::string Cell::take_text() {
  if (value_.kind == Value::Kind::text) return std::move(value_.text);
  if (value_.kind == Value::Kind::null) refuse("is missing or null");
  refuse(std::format("holds {}, but each record needs a single value there",
                     value_.kind == Value::Kind::list ? "a list" : "an object"));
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

void Cell::refuse(std::string_view problem) const {
  fail("{}:{}: column {} {}", table_.file, line_, excerpt(column_reference(table_, column_)),
       problem);
}

}  // namespace mezzo
