#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <unordered_set>
#include <vector>

#include "base/fail.h"
#include "io/strings/string_utils.h"
#include "io/text/tables/table.h"

namespace mezzo {

// How a label is read may depend on the others of its column: "1,0" can be one number or two. So
// each piece of a file is read together with one record for every spelling of the pieces before it.
template <class Label>
class LabelHistory {
 public:
  using Take = std::vector<Label> (*)(Table& table, size_t column);

  explicit LabelHistory(Take take_labels) : take_(take_labels) {}

  // Throws InputError if this piece would change how an earlier label was read.
  std::vector<Label> take(Table& table, size_t column) {
    const size_t own = table.records.size();
    std::vector<size_t> firsts;  // The records here with a new spelling.
    const size_t earlier = witnesses_.size();
    for (size_t row = 0; row < own; ++row) {
      const Record& record = table.records[row];
      if (!spellings_.insert(spelling_of(record.values[column])).second) continue;
      firsts.push_back(row);
      witnesses_.push_back({record.line, record.values[column]});
    }
    for (size_t i = 0; i < earlier; ++i) {
      table.records.push_back({witnesses_[i].line, std::vector<Value>(column + 1)});
      table.records.back().values[column] = witnesses_[i].value;
    }
    std::vector<Label> labels = take_(table, column);
    for (size_t i = 0; i < earlier; ++i) {
      if (labels[own + i] == witnesses_[i].label) continue;
      fail(
          "{}:{}: the labels from about here on are written in another way than {} on line {}, "
          "which could then mean two things; write them all alike",
          table.file, table.records.front().line, excerpt(witnesses_[i].value.text),
          witnesses_[i].line);
    }
    for (size_t i = 0; i < firsts.size(); ++i) witnesses_[earlier + i].label = labels[firsts[i]];
    table.records.resize(own);
    labels.resize(own);
    return labels;
  }

 private:
  static constexpr size_t kManySpellings = 2'000;

  struct Witness {
    int64_t line;
    Value value;
    Label label{};
  };

  // Once there are many, only the marks in a label count, and how many digits lie between them.
  std::string spelling_of(const Value& value) const {
    std::string spelling = value.text;
    for (const Value& item : value.items) spelling.append("\n").append(item.text);
    if (spellings_.size() < kManySpellings) return spelling;
    if (!is_numeric(spelling)) {
      std::erase_if(spelling, [](char c) {
        return std::string_view(",;|[.").find(c) == std::string_view::npos;
      });
      std::ranges::sort(spelling);
      spelling.erase(std::ranges::unique(spelling).begin(), spelling.end());
      return spelling;
    }
    std::ranges::replace_if(spelling, [](char c) { return c >= '0' && c <= '9'; }, '#');
    return spelling.substr(0, 12);
  }

  Take take_;
  std::unordered_set<std::string> spellings_;
  std::vector<Witness> witnesses_;
};

}  // namespace mezzo
