#include "tasks/labels/labels.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <format>
#include <ranges>
#include <set>
#include <string_view>
#include <system_error>
#include <unordered_map>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/join.h"
#include "base/letter_case.h"
#include "base/shell_word.h"
#include "io/strings/label_spelling.h"
#include "io/strings/string_utils.h"
#include "io/strings/written_list.h"
#include "io/text/labels/unlabelled.h"
#include "metrics/tag.h"
#include "tasks/input/places.h"

namespace mezzo::tasks {
namespace {

// How pandas, R, SQL, spreadsheets and people write a missing value. "none" and "unknown" are
// common names of classes, but Python's None is not.
bool is_missing_value(const std::string& label, const FileLabels& labels) {
  constexpr auto kMarks = std::to_array<std::string_view>(
      {"-",       "--",    "---",     "\u2013",  "\u2014",    "_",         "?",
       "??",      "???",   "nan",     "na",      "n/a",       "n.a.",      "<na>",
       "null",    "\\n",   "#n/a",    "#ref!",   "#name?",    "#null!",    "#value!",
       "#div/0!", "#num!", "(blank)", "missing", "undefined", "unlabeled", "unlabelled"});
  if (label == "-" && labels.uses.contains("+")) return false;
  return label == "None" || std::ranges::count(kMarks, ascii_lower(label)) > 0;
}

// The lowest numbers, down from 0, that stand apart: -1 beside 0, 1 and 2, or -99 beside -1 and 1.
// A scale around 0 has none, and nor has one that counts up from -2.
std::vector<std::string> stray_negatives(const FileLabels& labels) {
  std::map<double, std::string> numbers;
  for (const std::string& label : labels.uses | std::views::keys) {
    if (const std::optional<double> value = parse_number(label)) numbers.emplace(*value, label);
  }
  std::vector<std::string> strays;
  for (const auto& [value, label] : numbers) {
    const bool starts_scale =
        value == -numbers.rbegin()->first || (value < -1 && numbers.contains(value + 1));
    if (value >= 0 || (starts_scale && labels.form != LabelForm::tags)) break;
    strays.push_back(label);
  }
  return strays;
}

// Those that fail `is_usual` and pass `is_odd`, unless they outnumber the usual ones.
template <class Usual, class Odd>
std::vector<std::string> odd_ones_out(const FileLabels& labels, Usual is_usual, Odd is_odd) {
  std::vector<std::string> odd;
  int64_t lead = 0;
  for (const auto& [label, use] : labels.uses) {
    if (is_usual(label)) {
      lead += use.count;
    } else if (is_odd(label)) {
      lead -= use.count;
      odd.push_back(label);
    }
  }
  return lead >= 0 ? odd : std::vector<std::string>();
}

std::vector<std::string> words_among_numbers(const FileLabels& labels) {
  return odd_ones_out(
      labels, [](const std::string& label) { return is_digits(label); },
      [](const std::string& label) {
        return label.find_first_of("0123456789") == std::string::npos;
      });
}

// The sign of a typing error, or of a word with a space that has lost its tag.
std::vector<std::string> tags_without_prefix(const FileLabels& labels) {
  if (labels.form != LabelForm::tags) return {};
  return odd_ones_out(
      labels, [](const std::string& tag) { return metrics::parse_tag(tag).is_prefixed(); },
      [](const std::string& tag) { return metrics::parse_tag(tag).prefix != 'O'; });
}

}  // namespace

void FileLabels::add(const std::string& label, int64_t line, bool in_run) {
  Use& use = uses.try_emplace(label, Use{.line = line}).first->second;
  ++use.count;
  if (in_run) ++use.in_run;
}

std::vector<std::string> FileLabels::sorted() const {
  const auto keys = uses | std::views::keys;
  std::vector<std::string> labels(keys.begin(), keys.end());
  const auto is_whole = [](std::string_view text) {
    return is_digits(text.substr(text.starts_with('-') ? 1 : 0));
  };
  if (std::ranges::all_of(labels, is_whole)) std::ranges::stable_sort(labels, {}, parse_number);
  return labels;
}

bool FileLabels::are_integers() const {
  return !uses.empty() && std::ranges::all_of(uses | std::views::keys, [](const auto& label) {
    return as_integer(label).has_value();
  });
}

std::string FileLabels::place_of(const std::string& label) const {
  return Places{file, shards}.of(uses.at(label).line);
}

std::optional<int64_t> as_integer(const std::string& label) {
  const std::string text = canonical_label(label);
  int64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return std::to_string(value) == text ? std::optional(value) : std::nullopt;
}

std::vector<std::string> declared_classes(const Options& options) {
  if (options.class_names.empty()) return {};
  const std::vector<std::string_view> pieces = split(options.class_names, ",");
  std::vector<std::string> names =
      parse_written_list(options.class_names)
          .value_or(std::vector<std::string>(pieces.begin(), pieces.end()));
  std::set<std::string_view> seen;
  for (std::string& name : names) {
    name = normalized_label(name);
    if (name.empty()) fail("@class_names has an empty name, at position {}", seen.size() + 1);
    if (!seen.insert(name).second) fail("@class_names has {} twice", excerpt(name));
  }
  if (names.empty()) fail("@class_names is an empty list");
  return names;
}

std::string class_names_option(std::span<const std::string> names) {
  constexpr size_t kMostNames = 1000;
  if (names.size() > kMostNames) return message("@class_names with all {}", names.size());
  std::string joined;
  for (const std::string& name : names) joined.append(joined.empty() ? "" : ",").append(name);
  const bool needs_list =
      joined.starts_with('[') || std::ranges::count(joined, ',') >= std::ssize(names);
  return message("@class_names={}", shell_word(needs_list ? nlohmann::json(names).dump() : joined));
}

Doubts doubts_about(const FileLabels& labels) {
  Doubts doubts;
  std::set<std::string> like_none;
  std::unordered_map<std::string, std::string> most_common;  // By folded spelling.
  for (const auto& [label, use] : labels.uses) {
    if (is_missing_value(label, labels)) like_none.insert(label);
    std::string& best = most_common.try_emplace(folded_label(label), label).first->second;
    const FileLabels::Use& rival = labels.uses.at(best);
    if (std::pair(use.count, -use.line) > std::pair(rival.count, -rival.line)) best = label;
  }
  for (const auto& odd :
       {stray_negatives(labels), words_among_numbers(labels), tags_without_prefix(labels)}) {
    like_none.insert(odd.begin(), odd.end());
  }
  for (const std::string& label : labels.uses | std::views::keys) {
    const std::string& best = most_common.at(folded_label(label));
    if (like_none.contains(best)) {
      doubts.like_none.push_back(label);
    } else if (label != best) {
      doubts.respelled[label] = best;
    }
  }
  return doubts;
}

void refuse_doubts(const Doubts& doubts, const FileLabels& labels, std::vector<std::string> classes,
                   const Options& options) {
  constexpr size_t kDoubtsShown = 6;
  std::vector<std::string> findings;
  findings.reserve(doubts.like_none.size() + doubts.respelled.size());
  for (const std::string& label : doubts.like_none) {
    findings.push_back(std::format("{}: {} may mean that there is no label", labels.place_of(label),
                                   excerpt(label)));
  }
  for (const auto& [label, usual] : doubts.respelled) {
    findings.push_back(std::format("{}: {} may be another spelling of {}", labels.place_of(label),
                                   excerpt(label), excerpt(usual)));
  }
  if (findings.empty()) return;

  const std::string otherwise =
      classes.empty()
          ? ""
          : std::format(" or, if {} a class of its own, {}",
                        findings.size() == 1 ? "it is" : "each is", class_names_option(classes));
  std::string as_meant;
  if (!doubts.like_none.empty()) {
    as_meant = Unlabelled(options.unlabelled).option_with(doubts.like_none);
  }
  if (!doubts.respelled.empty()) {
    const std::set<std::string> none(doubts.like_none.begin(), doubts.like_none.end());
    std::erase_if(classes, [&](const std::string& name) {
      return none.contains(name) || doubts.respelled.contains(name);
    });
    as_meant.append(as_meant.empty() ? "" : " ").append(class_names_option(classes));
  }
  fail("{}. If so, pass {}{}", join(findings, kDoubtsShown), as_meant, otherwise);
}

}  // namespace mezzo::tasks
