#include "tasks/labels/classes.h"

#include <algorithm>
#include <cstddef>
#include <format>
#include <iterator>
#include <numeric>
#include <optional>
#include <ranges>
#include <set>
#include <span>
#include <unordered_map>
#include <utility>

#include "base/fail.h"
#include "base/join.h"
#include "io/strings/label_spelling.h"
#include "io/strings/string_utils.h"
#include "io/text/labels/unlabelled.h"
#include "mezzo/core/log.h"
#include "tasks/labels/tags.h"

namespace mezzo::tasks {
namespace {

using NameList = std::vector<std::string>;
using NamesByNumber = std::map<int64_t, std::string>;

constexpr size_t kLabelsShown = 20;

bool is_integer(const std::string& label) {
  return as_integer(label).has_value();
}

// As Transformers calls the outputs that nobody has named.
bool are_placeholders(const NameList& names) {
  for (size_t id = 0; id < names.size(); ++id) {
    if (names[id] != std::format("LABEL_{}", id)) return false;
  }
  return true;
}

std::vector<int64_t> positions_of(const NameList& names) {
  std::vector<int64_t> positions(names.size());
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

// From 0, unless the labels are one other number for each name, such as 1 to 4, or -1 and 1. Not
// so for names that are numbers themselves, nor for tags, where -1 is padding.
NamesByNumber number_names(const NameList& names, const NameList& labels, LabelForm form) {
  std::set<int64_t> numbers;
  for (const std::string& label : labels) {
    if (const std::optional<int64_t> number = as_integer(label)) numbers.insert(*number);
  }
  const bool pair_off = numbers.size() == names.size() && !std::ranges::all_of(names, is_integer) &&
                        (form != LabelForm::tags || *numbers.begin() >= 0);
  const std::vector<int64_t> order =
      pair_off ? std::vector(numbers.begin(), numbers.end()) : positions_of(names);
  NamesByNumber numbering;
  for (size_t id = 0; id < names.size(); ++id) numbering[order[id]] = names[id];
  return numbering;
}

const std::string* name_in(const NamesByNumber& numbering, const std::string& label) {
  const std::optional<int64_t> number = as_integer(label);
  const auto found = number ? numbering.find(*number) : numbering.end();
  return found != numbering.end() ? &found->second : nullptr;
}

int64_t count_numbered(const NamesByNumber& numbering, const NameList& labels) {
  return std::ranges::count_if(labels, [&](auto& label) { return name_in(numbering, label); });
}

int64_t count_named(const NameList& names, const NameList& labels) {
  const ClassFinder finder(names);
  return std::ranges::count_if(labels,
                               [&](auto& label) { return finder.alike(label).has_value(); });
}

// The checkpoint's order if it has the same classes, so that their numbers last.
NameList in_order_of(const NameList& known, NameList labels) {
  if (known.size() != labels.size()) return labels;
  const ClassFinder finder(known);
  NameList ordered(labels.size());
  for (const std::string& label : labels) {
    const std::optional<int64_t> id = finder.named(label);
    if (!id) return labels;
    ordered[*id] = label;
  }
  return ordered;
}

std::string quoted_list(const NameList& labels) {
  NameList quoted;
  for (const std::string& label : labels) quoted.push_back(std::format("'{}'", label));
  return join(quoted, kLabelsShown);
}

[[noreturn]] void refuse_numbers(const Options& options, const FileLabels& labels,
                                 const NameList& names, std::string_view otherwise = "") {
  // Most numbered tags are in the order of this data set, and many of its models are not.
  const NameList conll{"O",     "B-PER", "I-PER",  "B-ORG", "I-ORG",
                       "B-LOC", "I-LOC", "B-MISC", "I-MISC"};
  const std::string usual = names != conll && std::ranges::is_permutation(names, conll)
                                ? class_names_option(conll) + " for the Hub's conll2003, or "
                                : "";
  fail(
      "{}: the labels are numbers, and {} has names for its classes, which data sets number in "
      "different orders. {}List those names in this file's order: {}only if it numbers them as "
      "the model does, {}",
      labels.place_of(labels.sorted().front()), options.model, otherwise, usual,
      class_names_option(names));
}

}  // namespace

Classes::Classes(const Options& options)
    : options_(options), declared_(declared_classes(options)) {}

Classes Classes::to_train(const Options& options, const ModelClasses& checkpoint,
                          const FileLabels& training) {
  Classes classes(options);
  if (classes.declared_.empty()) classes.declared_ = training.stated;
  const NameList labels = training.sorted();
  if (options.resuming) {
    classes.names_ = checkpoint.names;
    // Where no numbers are remembered, a number that is no name was a position.
    const bool by_position = checkpoint.numbers.empty() && training.are_integers() &&
                             count_named(checkpoint.names, labels) == 0;
    classes.take_numbers(by_position ? positions_of(checkpoint.names) : checkpoint.numbers);
  } else if (!classes.declared_.empty()) {
    classes.names_ = classes.declared_;
    classes.number_declared(training);
  } else {
    classes.names_ = checkpoint.names;
    if (!options.new_head) classes.take_numbers(checkpoint.numbers);
    if (count_numbered(classes.numbering_, labels) == std::ssize(labels)) {
      log(LogLevel::info, std::format("{}: going on with its names for the numbers of {}",
                                      options.model, training.file));
    } else {
      refuse_doubts(doubts_about(training), training, labels, options);
      classes.numbering_.clear();
      classes.take_numbers(positions_of(checkpoint.names));
      // Other classes do without names, but entities cannot.
      if (training.form == LabelForm::tags && !options.new_head &&
          !entity_types(checkpoint.names).empty() &&
          count_numbered(classes.numbering_, labels) == std::ssize(labels)) {
        refuse_numbers(options, training, checkpoint.names,
                       message("To train on the bare numbers, pass @new_head. "));
      }
      classes.numbering_.clear();
      classes.names_ = in_order_of(checkpoint.names, labels);
    }
  }
  classes.numbers_are_read_ = training.are_integers();
  return classes;
}

Classes Classes::of_model(const Options& options, const ModelClasses& model,
                          const FileLabels& labels) {
  Classes classes(options);
  classes.names_ = model.names;
  classes.named_here_ = model.trained_here;
  const bool lacks_names =
      are_placeholders(model.names) || std::ranges::all_of(model.names, is_integer);
  if (classes.declared_.empty() && lacks_names) classes.declared_ = labels.stated;
  if (classes.declared_.empty()) {
    classes.take_numbers(are_placeholders(model.names) ? positions_of(model.names) : model.numbers);
    return classes;
  }
  classes.rename_model(labels);
  if (classes.numbers_are_read_) return classes;
  // A file with only some of the numbers cannot show that training counted from 1.
  classes.take_numbers(model.numbers);
  classes.numbers_are_read_ =
      std::ranges::equal(classes.numbering_ | std::views::values, classes.declared_) &&
      count_numbered(classes.numbering_, labels.sorted()) == std::ssize(labels.uses);
  if (!classes.numbers_are_read_) classes.number_declared(labels);
  return classes;
}

void Classes::take_numbers(const std::vector<int64_t>& numbers) {
  if (numbers.size() != names_.size()) return;
  for (size_t id = 0; id < names_.size(); ++id) numbering_[numbers[id]] = names_[id];
  if (numbering_.size() != names_.size()) numbering_.clear();
}

std::vector<int64_t> Classes::numbers() const {
  if (numbering_.empty()) return {};
  std::unordered_map<std::string, int64_t> by_name;
  for (const auto& [number, name] : numbering_) by_name[name] = number;
  std::vector<int64_t> numbers;
  numbers.reserve(names_.size());
  for (const std::string& name : names_) numbers.push_back(by_name.at(name));
  return numbers;
}

// The labels are numbers for the declared names, unless more of them are those names themselves.
void Classes::number_declared(const FileLabels& labels) {
  const NameList sorted = labels.sorted();
  numbering_ = number_names(declared_, sorted, labels.form);
  if (count_numbered(numbering_, sorted) <= count_named(declared_, sorted) ||
      !labels.stated.empty())
    numbering_.clear();
  // Other copies of the data set may hold the bare numbers.
  if (labels.stated == names_ && std::ranges::none_of(names_, is_integer))
    take_numbers(positions_of(names_));
}

// class_names either lists the model's own names, for the file's numbers, or gives it new ones.
void Classes::rename_model(const FileLabels& labels) {
  const bool same_count = declared_.size() == names_.size();
  if (are_placeholders(names_)) {
    if (!same_count) {
      fail("@class_names has {} names, but {} has {} classes", declared_.size(), options_.model,
           names_.size());
    }
    names_ = declared_;
    return;
  }
  if (count_named(declared_, names_) == std::ssize(names_)) return;
  if (std::ranges::all_of(names_, is_integer)) {
    numbering_ = number_names(declared_, names_, labels.form);
    for (std::string& name : names_) {
      const std::string* declared = name_in(numbering_, name);
      if (!declared) fail("@class_names has no name for the class {} of {}", name, options_.model);
      name = *declared;
    }
    numbers_are_read_ = true;
    return;
  }
  const int64_t known = count_named(names_, declared_);
  if (known == std::ssize(declared_) || (known > 0 && !same_count)) return;

  const ClassFinder finder(names_);
  const bool keeps_places = std::ranges::all_of(positions_of(declared_), [&](int64_t id) {
    return finder.alike(declared_[id]).value_or(id) == id;
  });
  // Beside numbers, new names may be in the file's order as well as in the model's.
  const bool is_numbered = labels.are_integers() && count_named(declared_, labels.sorted()) == 0;
  if (!same_count || !keeps_places || is_numbered) {
    fail(
        "@class_names does not match the classes of {}: {}. For labels that are numbers, list "
        "those names in the order of the numbers. For labels that are other names, list one for "
        "each class, in the model's order",
        options_.model, quoted_list(names_));
  }
  names_ = declared_;
}

Classes::Names Classes::names_for(const FileLabels& labels) const {
  const NameList sorted = labels.sorted();
  NamesByNumber numbering = numbering_;
  if (numbering.empty() && !numbers_are_read_)
    numbering = number_names(declared_, sorted, labels.form);
  const int64_t named = count_named(declared_.empty() ? names_ : declared_, sorted);
  if (count_numbered(numbering, sorted) < named + (numbering_.empty() ? 1 : 0) ||
      !labels.stated.empty())
    numbering.clear();

  const ClassFinder declared(declared_);
  Names names;
  NameList undeclared;
  for (const std::string& label : sorted) {
    if (const std::string* name = name_in(numbering, label)) {
      names[label] = *name;
    } else if (const std::optional<int64_t> id = declared.alike(label)) {
      names[label] = declared_[*id];
    } else {
      names[label] = label;
      if (!declared_.empty()) undeclared.push_back(label);
    }
  }
  if (undeclared.empty()) return names;
  NameList all = declared_;
  all.insert(all.end(), undeclared.begin(), undeclared.end());
  fail(
      "{}: @class_names has {} names, and none for {}. To leave such labels out, pass {} or else "
      "name every class{}",
      labels.place_of(undeclared.front()), declared_.size(), quoted_list(undeclared),
      Unlabelled(options_.unlabelled).option_with(undeclared),
      numbering.empty() ? ": " + class_names_option(all) : ", counting from 0");
}

LabelReading Classes::read(const FileLabels& labels) const {
  Names names = names_for(labels);
  if (labels.form == LabelForm::tags) write_in_scheme_of(names_, names);
  const ClassFinder finder(names_);
  const ClassFinder declared(declared_);
  const auto class_of = [&](const std::string& name) -> std::optional<int64_t> {
    const std::optional<int64_t> id = finder.alike(name);
    // class_names pos,POS says that POS is not the class pos.
    return id && declared.named(names_[*id]) ? finder.named(name) : id;
  };
  LabelReading reading{.names = names_};
  std::map<std::string, int64_t> unseen;
  for (const std::string& label : labels.sorted()) {
    const std::string& name = names.at(label);
    if (const std::optional<int64_t> id = class_of(name)) {
      reading.ids[label] = *id;
    } else if (labels.uses.at(label).in_run > 0) {
      const auto [entry, is_new] = unseen.try_emplace(name, std::ssize(reading.names));
      if (is_new) reading.names.push_back(name);
      reading.ids[label] = entry->second;
    }
  }
  if (declared_.empty() && !options_.resuming) {
    const Overlap overlap = overlap_with(labels, reading);
    refuse_mistakes(labels, overlap);
    refuse_other_names(labels, overlap);
  }
  if (!unseen.empty()) {
    log(LogLevel::warning,
        std::format(
            "{} has labels that training never saw: {}. They count as misses and are "
            "left out of eval_loss",
            labels.file,
            quoted_list({reading.names.begin() + std::ssize(names_), reading.names.end()})));
  }
  return reading;
}

Classes::Overlap Classes::overlap_with(const FileLabels& labels,
                                       const LabelReading& reading) const {
  const ClassFinder finder(names_);
  Overlap overlap{.all = names_};
  for (const std::string& label : labels.sorted()) {
    if (!finder.alike(label)) overlap.all.push_back(label);
    const auto found = reading.ids.find(label);
    if (found == reading.ids.end()) continue;
    if (found->second < std::ssize(names_)) {
      overlap.seen.insert(found->second);
    } else {
      overlap.unseen.push_back(label);
    }
  }
  overlap.as_many = overlap.seen.size() + overlap.unseen.size() == names_.size();
  return overlap;
}

// Unseen labels that look like none, and two spellings that would count as one class.
void Classes::refuse_mistakes(const FileLabels& labels, const Overlap& overlap) const {
  const Doubts own = doubts_about(labels);
  Doubts doubts;
  std::ranges::copy_if(overlap.unseen, std::back_inserter(doubts.like_none), [&](auto& label) {
    return std::ranges::binary_search(own.like_none, label) ||
           (!overlap.seen.empty() && as_integer(label).value_or(0) < 0);
  });
  const bool is_numbered = labels.are_integers() && overlap.seen.empty() && !overlap.unseen.empty();
  if (is_numbered && numbering_.empty() && std::ranges::none_of(names_, is_integer)) {
    const std::string option = Unlabelled(options_.unlabelled).option_with(doubts.like_none);
    refuse_numbers(options_, labels, names_,
                   doubts.like_none.empty() ? "" : "Add " + option + " if that means no label. ");
  }
  const ClassFinder finder(names_);
  NameList all = overlap.all;
  for (const auto& [label, usual] : own.respelled) {
    const std::optional<int64_t> id = finder.alike(label);
    if (!id || id != finder.alike(usual)) continue;
    for (const std::string& spelling : {label, usual}) {
      const bool is_other = finder.named(spelling) != id;
      if (is_other && doubts.respelled.emplace(spelling, names_[*id]).second)
        all.push_back(spelling);
    }
  }
  // Beside numbers, a further name would change what they mean.
  if (!numbering_.empty()) {
    all = overlap.as_many && are_placeholders(names_) ? labels.sorted() : NameList();
  }
  refuse_doubts(doubts, labels, all, options_);
}

// An unseen label is a miss, unless it may well be a class under another name.
void Classes::refuse_other_names(const FileLabels& labels, const Overlap& overlap) const {
  const auto& [seen, unseen, all, as_many] = overlap;
  const bool may_be_renamed = !named_here_ && (as_many || are_placeholders(names_));
  if (unseen.empty() || (!seen.empty() && !may_be_renamed)) return;
  const std::string problem =
      std::format("{}: the classes are {}, and none is {}", labels.place_of(unseen.front()),
                  quoted_list(names_), quoted_list(unseen));
  if (!options_.train_file.empty()) {
    fail(
        "{}. Write the labels as the training file does or, if that has numbers, pass "
        "@class_names with a name for each",
        problem);
  }
  const std::string as_misses =
      seen.empty() || !numbering_.empty()
          ? ""
          : std::format("Pass {} to count them as misses. ", class_names_option(all));
  NameList guess = labels.are_integers() ? labels.sorted() : names_;
  if (as_many && !labels.are_integers()) {  // Those that match keep their places.
    auto next = unseen.begin();
    for (int64_t id = 0; id < std::ssize(guess); ++id) {
      if (!seen.contains(id)) guess[id] = *next++;
    }
  }
  fail(
      "{}. {}If they are other names for those classes, pass @class_names with the file's label "
      "for each, in the model's order{}",
      problem, as_misses, as_many ? ". Check that this is it: " + class_names_option(guess) : "");
}

}  // namespace mezzo::tasks
