#include "cli/command_line.h"

#include <algorithm>
#include <array>
#include <format>
#include <iterator>
#include <optional>
#include <string_view>

#include "base/fail.h"
#include "base/join.h"
#include "cli/flag_set.h"
#include "cli/flags.h"
#include "cli/foreign_flags.h"
#include "cli/json_arguments.h"
#include "cli/settle.h"
#include "cli/words.h"

namespace mezzo::cli {
namespace {

struct VerbInfo {
  Verb verb;
  const char* name;
  const char* summary;
};

constexpr auto kVerbs = std::to_array<VerbInfo>({
    {Verb::train, "train", "Fine-tune a model and save it"},
    {Verb::evaluate, "evaluate", "Print a trained model's metrics as one JSON object"},
    {Verb::predict, "predict", "Print a JSON line for each record, in input order"},
    {Verb::merge, "merge", "Write the whole model that an adapter and its base make"},
    {Verb::tokenize, "tokenize", "Print a JSON array of ids for each line of standard input"},
    {Verb::check, "check",
     "Try a training command's first batches in every precision, layer by layer"},
    {Verb::report, "report", "Write report.html for the run in a folder"},
    {Verb::info, "info", "Print the versions, instruction set, devices and kernels in use"},
});

constexpr auto kIdleOutsideTraining = std::to_array<std::string_view>(
    {"--data_seed", "--group_by_length", "--ignore_mismatched_sizes", "--logging_first_step",
     "--logging_dir", "--logging_strategy", "--loss_scale", "--report_to", "--max_train_samples",
     "--seed"});

// With these a script of Transformers is told what a verb says here.
struct Action {
  const char* flag;
  const char* verb;
};

constexpr auto kActions = std::to_array<Action>(
    {{"--do_train", "train"}, {"--do_eval", "evaluate"}, {"--do_predict", "predict"}});

bool is_help(const std::string& word) {
  return word == "--help" || word == "-h";
}

// For the flags that take a list.
Flag in_one_word(Flag flag) {
  if (flag.name != "--report_to" && flag.name != "--lora_target_modules") return flag;
  for (; flag.values.size() > 1; flag.values.pop_back())
    flag.values.end()[-2] += ',' + flag.values.back();
  return flag;
}

// One verb's flags, bound to the Command that they fill.
class Parser {
 public:
  explicit Parser(const VerbInfo& verb)
      : name_(std::string("mezzo ") + verb.name),
        flags_(name_, verb.summary, problems_),
        draft_{.command = {.verb = verb.verb}} {
    declare_flags(flags_, draft_);
  }

  Command parse(const std::vector<Flag>& flags);

 private:
  bool training() const { return draft_.command.takes_training_flags(); }
  [[noreturn]] void reject(const Flag& flag) const;
  // Whether it is one of kActions. Throws InputError if it contradicts the verb.
  bool take_action(const Flag& flag);

  std::string name_;
  Problems problems_;
  FlagSet flags_;
  Draft draft_;
};

void Parser::reject(const Flag& flag) const {
  if (flag.name == "--output_dir") {
    fail("--output_dir: '{}' writes to standard output. Leave the flag out, and add > FILE", name_);
  }
  for (const VerbInfo& other : kVerbs) {
    if (Parser(other).flags_.knows(flag.name)) {
      fail("{} is a flag of 'mezzo {}', not of '{}'", flag.name, other.name, name_);
    }
  }
  std::vector<std::string> names = flags_.names();
  if (training()) std::ranges::copy(foreign_flag_names(), std::back_inserter(names));
  for (const Action& action : kActions) names.emplace_back(action.flag);
  if (const std::optional<std::string> meant = nearest(flag.name, names)) {
    fail("unknown flag {}. Did you mean {}?", flag.name, *meant);
  }
  fail("unknown flag {}. See '{} --help'", flag.name, name_);
}

bool Parser::take_action(const Flag& flag) {
  const auto* action = std::ranges::find(kActions, flag.name, &Action::flag);
  if (action == kActions.end()) return false;
  const std::optional<bool> on = switch_value(flag);
  if (!on) fail("{} takes True or False, not '{}'", flag.name, flag.values.back());
  if (training() && flag.name == "--do_eval") {
    draft_.do_eval = on;
    return true;
  }
  if (training() && flag.name == "--do_predict") {
    draft_.do_predict = on;
    return true;
  }
  const bool is_own = training() ? flag.name == "--do_train" : name_.ends_with(action->verb);
  if (*on && !is_own) {
    fail("{}: '{}' does not {}. Leave the flag out, and run 'mezzo {}'", flag.name, name_,
         action->verb, action->verb);
  }
  if (!*on && is_own) {
    fail("{} False leaves '{}' nothing to do{}", flag.name, name_,
         training() ? ". To score a model without training it, use 'mezzo evaluate'" : "");
  }
  draft_.without_effect.push_back(flag.name);
  return true;
}

Command Parser::parse(const std::vector<Flag>& flags) {
  if (std::ranges::any_of(flags, is_help, &Flag::name)) return {.text = flags_.help()};

  // One list of precision and data flags serves every verb that runs a model.
  const auto only_trains = [this](const Flag& flag) {
    return flags_.knows("--task") && std::ranges::count(kIdleOutsideTraining, flag.name) > 0;
  };
  std::vector<Flag> known;
  for (const Flag& flag : flags) {
    problems_.attempt([&] {
      if (take_action(flag)) return;
      if (flags_.knows(flag.name)) {
        known.push_back(in_one_word(flag));
      } else if (only_trains(flag) || is_harmless(flag)) {
        draft_.without_effect.push_back(flag.name);
      } else {
        reject(flag);
      }
    });
  }
  flags_.apply(known);
  return settle(flags_, draft_, problems_);
}

Command parse_report(const VerbInfo& verb, std::span<const std::string> words) {
  if (std::ranges::any_of(words, is_help)) {
    return {.text = std::format("{}\n\nmezzo report DIR\n", verb.summary)};
  }
  if (words.size() != 1 || words[0].empty() || words[0].starts_with('-')) {
    fail("'mezzo report' takes one word: the --output_dir of a run");
  }
  return {.verb = Verb::report, .trainer = {.output_dir = words[0]}};
}

std::string overview() {
  std::string text =
      "Mixed-precision training of transformer encoders.\n\nmezzo VERB [ARGUMENTS.json] "
      "[FLAGS]\n\n";
  for (const VerbInfo& verb : kVerbs) text += std::format("  {:10}{}\n", verb.name, verb.summary);
  return text + "\n'mezzo VERB --help' lists a verb's flags.\n";
}

}  // namespace

Command parse_command_line(std::span<const std::string> words) {
  std::vector<std::string> names;
  names.reserve(kVerbs.size());
  for (const VerbInfo& verb : kVerbs) names.emplace_back(verb.name);
  if (words.empty()) fail("a verb is missing: one of {}. See 'mezzo --help'", join(names));
  const std::string& first = words.front();
  if (is_help(first) || first == "help") return {.text = overview()};
  if (first == "--version") return {.text = "mezzo " MEZZO_VERSION "\n"};

  for (const VerbInfo& verb : kVerbs) {
    if (first != verb.name) continue;
    if (verb.verb == Verb::report) return parse_report(verb, words.subspan(1));
    return Parser(verb).parse(group_flags(with_arguments_from_file(words.subspan(1))));
  }
  if (first.starts_with('-')) fail("a verb must come before {}. See 'mezzo --help'", first);
  if (const std::optional<std::string> meant = nearest(first, names)) {
    fail("unknown verb '{}'. Did you mean '{}'?", first, *meant);
  }
  fail("unknown verb '{}'. The verbs are {}", first, join(names));
}

}  // namespace mezzo::cli
