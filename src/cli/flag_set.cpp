#include "cli/flag_set.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <optional>

#include <CLI/CLI.hpp>

namespace mezzo::cli {
namespace {

// One line a flag.
class HelpFormatter : public CLI::Formatter {
 public:
  std::string make_option(const CLI::Option* option, bool /*is_positional*/) const override {
    const std::string value = option->get_default_str();
    return std::format("  {:35}{}{}{}\n", option->get_name() + " " + option->get_type_name(),
                       option->get_description(), option->get_required() ? " (required)" : "",
                       value.empty() ? "" : " [" + value + "]");
  }
};

}  // namespace

FlagSet::FlagSet(const std::string& verb, const std::string& summary, Problems& problems)
    : app_(std::make_unique<CLI::App>(summary, verb)), problems_(problems) {
  app_->formatter(std::make_shared<HelpFormatter>());
}

FlagSet::~FlagSet() = default;

void FlagSet::begin_group(const char* heading) {
  group_ = heading;
  app_->footer(
      "--a_b v, --a-b v and --a_b=v are the same. True or False may follow a switch. The last of a "
      "repeated flag wins.");
}

void FlagSet::value(const ValueFlag& flag, const std::function<void(const std::string&)>& set) {
  const auto attempt = [this, set](const std::string& word) {
    problems_.attempt([&] { set(word); });
  };
  app_->add_option_function<std::string>(flag.name, attempt, flag.help)
      ->type_name(flag.type)
      ->group(group_)
      ->default_str(flag.initial)
      ->required(flag.required);
  if (flag.may_be_empty) may_be_empty_.emplace(flag.name);
}

void FlagSet::boolean(const char* name, const char* help, const std::function<void(bool)>& set) {
  app_->add_flag_function(
          name, [this, set](int64_t sign) { problems_.attempt([&] { set(sign > 0); }); }, help)
      ->group(group_);
}

bool FlagSet::knows(const std::string& name) const {
  return app_->get_option_no_throw(name) != nullptr;
}

std::vector<std::string> FlagSet::names() const {
  std::vector<std::string> all;
  for (const CLI::Option* option : app_->get_options()) all.push_back(option->get_name());
  return all;
}

std::string FlagSet::help() const {
  return app_->help();
}

std::vector<std::string> FlagSet::spell_for_cli11(const Flag& flag) const {
  if (flag.values.size() > 1) {
    fail("unexpected '{}' after {} {}", flag.values[1], flag.name, flag.values[0]);
  }
  if (app_->get_option(flag.name)->get_expected_max() > 0) {
    if (flag.values.empty() || (flag.values[0].empty() && !may_be_empty_.contains(flag.name))) {
      fail("{} needs a value", flag.name);
    }
    return {flag.name, flag.values[0]};
  }
  const std::optional<bool> on = switch_value(flag);
  if (!on) fail("{} takes True or False, not '{}'", flag.name, flag.values[0]);
  return {std::format("{}={}", flag.name, *on)};
}

void FlagSet::apply(std::span<const Flag> flags) {
  std::vector<std::string> words;
  for (const Flag& flag : flags) {
    problems_.attempt([&] { std::ranges::move(spell_for_cli11(flag), std::back_inserter(words)); });
  }
  // CLI11 would name only the first.
  for (CLI::Option* option : app_->get_options()) {
    if (option->get_required() && std::ranges::count(flags, option->get_name(), &Flag::name) == 0) {
      problems_.attempt([&] { refuse_without(option->get_name()); });
    }
    option->required(false);
  }
  try {
    std::ranges::reverse(words);  // As CLI11 wants them.
    app_->parse(words);
  } catch (const CLI::ParseError& error) {
    fail("{}. See '{} --help'", error.what(), app_->get_name());
  }
}

void FlagSet::refuse_without(std::string_view flag) const {
  fail("{} is required. See '{} --help'", flag, app_->get_name());
}

bool FlagSet::given(const std::string& name) const {
  return knows(name) && app_->count(name) > 0;
}

}  // namespace mezzo::cli
