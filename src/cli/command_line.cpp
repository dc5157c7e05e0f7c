#include "cli/command_line.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <format>
#include <functional>
#include <iterator>
#include <limits>
#include <memory>
#include <optional>
#include <string_view>
#include <system_error>
#include <type_traits>

#include <CLI/CLI.hpp>

#include "cli/foreign_flags.h"
#include "cli/words.h"
#include "core/fail.h"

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
    {Verb::tokenize, "tokenize", "Print a JSON array of ids for each line of standard input"},
    {Verb::info, "info", "Print the versions, instruction set, devices and kernels in use"},
});

// The numbers that a flag takes. The limits keep products of two of them within 64 bits.
struct Range {
  double low;
  double high;
  const char* text;
};

constexpr double kTiny = std::numeric_limits<double>::min();
constexpr Range kCount{1, 1e9, "a whole number from 1 to 1e9"};
constexpr Range kPositive{kTiny, 1e9, "a number above 0, up to 1e9"};
constexpr Range kSteps{0, 1e9, "a number from 0 to 1e9"};
constexpr Range kNotNegative{0, 1e38, "a finite number, 0 or more"};
constexpr Range kShare{0, 1, "a number from 0 to 1"};
constexpr Range kBeta{0, 1 - 1e-16, "a number from 0 to below 1"};

template <class Number>
Number parse_number(std::string_view flag, const std::string& text, const Range& range) {
  Number value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  const auto real = static_cast<double>(value);
  const bool in_range = real >= range.low && real <= range.high;  // Never a NaN.
  if (error != std::errc() || stop != end || !in_range) {
    fail("{} needs {}, not '{}'", flag, range.text, text);
  }
  return value;
}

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

// Declares one verb's flags to CLI11, and turns their values into a Command.
class Parser {
 public:
  explicit Parser(const VerbInfo& verb);

  bool knows(const std::string& name) const { return app_.get_option_no_throw(name) != nullptr; }
  Command parse(const std::vector<Flag>& flags);

 private:
  CLI::Option* add(const char* name, const char* type, const char* help,
                   const std::function<void(const std::string&)>& set) {
    return app_.add_option_function(name, set, help)->type_name(type)->group(group_);
  }

  template <class Text>
  CLI::Option* text(const char* name, const char* type, Text& target, const char* help) {
    return add(name, type, help, [&target](const std::string& value) { target = value; });
  }

  template <class Number, class Target>
  CLI::Option* number(const char* name, Target& target, const Range& range, const char* help) {
    CLI::Option* option = add(name, std::is_integral_v<Number> ? "N" : "X", help,
                              [name, &target, range](const std::string& value) {
                                target = parse_number<Number>(name, value, range);
                              });
    if constexpr (std::is_arithmetic_v<Target>) option->default_str(std::format("{}", target));
    return option;
  }

  void boolean(const char* name, const char* help, const std::function<void(bool)>& set) {
    app_.add_flag_function(name, [set](int64_t sign) { set(sign > 0); }, help)->group(group_);
  }

  void declare_files();
  void declare_precision();
  void declare_optimizer();
  void declare_run();
  void declare_data();

  std::vector<std::string> spell_for_cli11(const Flag& flag) const;
  [[noreturn]] void reject(const Flag& flag) const;
  void settle_optimizer();
  void settle_schedule();

  bool training() const { return command_.verb == Verb::train; }

  CLI::App app_;
  const char* group_ = "";
  Command command_;
  std::string optimizer_ = "adamw";
  std::string scheduler_ = "linear";
  AdamW adamw_;
};

Parser::Parser(const VerbInfo& verb)
    : app_(verb.summary, std::string("mezzo ") + verb.name), command_{.verb = verb.verb} {
  app_.formatter(std::make_shared<HelpFormatter>());
  if (verb.verb == Verb::info) return;
  app_.footer(
      "--a_b v, --a-b v and --a_b=v are the same. True or False may follow a switch. The last of a "
      "repeated flag wins.");
  group_ = "Model and files";
  text("--model_name_or_path", "MODEL", command_.job.model, "A Transformers folder or a Hub id")
      ->required();
  if (verb.verb == Verb::tokenize) {
    number<int64_t>("--max_seq_length", command_.job.settings.max_seq_length, kCount,
                    "Cut each line to this many ids")
        ->default_str("");
    return;
  }
  declare_files();
  declare_precision();
  if (training()) declare_optimizer();
  declare_run();
  declare_data();
}

void Parser::declare_files() {
  tasks::Options& job = command_.job;
  text("--task", "TASK", job.settings.task,
       training() ? "The job, such as classification (required)"
                  : "The job, if the model's folder does not tell");
  if (command_.verb == Verb::predict) {
    text("--test_file", "FILE", job.test_file, "The records; any labels are ignored")->required();
    return;
  }
  if (training()) {
    text("--train_file", "FILE", job.train_file, "CSV, TSV, JSON or JSON Lines")->required();
  }
  text("--validation_file", "FILE", job.validation_file, "The labelled records to score")
      ->required(!training());
  if (!training()) return;
  text("--output_dir", "DIR", command_.training.output_dir, "For the model and its metrics")
      ->required();
  boolean("--overwrite_output_dir", "Replace a model that is already there",
          [this](bool on) { command_.training.overwrite_output_dir = on; });
}

void Parser::declare_precision() {
  group_ = "Precision (default: the fastest 16-bit type)";
  const auto choose = [&run = command_.run](Precision precision) {
    return [&run, precision](bool on) {
      if (on && run.precision) fail("pass only one of --fp16, --bf16 and --fp32");
      if (on) {
        run.precision = precision;
      } else {
        run.declined.insert(precision);
      }
    };
  };
  boolean("--fp16", "Multiply in fp16", choose(Precision::fp16));
  boolean("--bf16", "Multiply in bf16", choose(Precision::bf16));
  boolean("--fp32", "Multiply in fp32", choose(Precision::fp32));
  boolean("--range_scaling", "On by default; False gives plain fp16",
          [this](bool on) { command_.run.range_scaling = on; });
  if (!training()) return;
  add("--loss_scale", "X", "For fp16: dynamic, or a fixed number",
      [this](const std::string& value) {
        if (value == "dynamic") return;
        command_.training.static_loss_scale = parse_number<double>(
            "--loss_scale", value, {1e-38, 1e38, "'dynamic' or a number above 0"});
      })
      ->default_str("dynamic");
}

void Parser::declare_optimizer() {
  group_ = "Optimizer";
  train::TrainOptions& options = command_.training;
  text("--optim", "NAME", optimizer_, "adamw, or sgd without momentum")->default_str(optimizer_);
  number<double>("--learning_rate", adamw_.lr, kNotNegative, "The peak rate");
  number<double>("--weight_decay", adamw_.weight_decay, kNotNegative, "Spares biases and norms");
  number<double>("--adam_beta1", adamw_.beta1, kBeta, "Decay of the mean gradient");
  number<double>("--adam_beta2", adamw_.beta2, kBeta, "Decay of the mean squared gradient");
  number<double>("--adam_epsilon", adamw_.eps, kPositive, "Added to the divisor");
  number<double>("--max_grad_norm", options.max_grad_norm, kNotNegative, "0 turns clipping off");
  text("--lr_scheduler_type", "NAME", scheduler_,
       "linear, cosine, constant or constant_with_warmup")
      ->default_str(scheduler_);
  number<double>("--warmup_steps", options.warmup_steps, kSteps, "Below 1, a share of the run");
  number<double>("--warmup_ratio", options.warmup_ratio, kShare, "Warm-up as a share of the run");
}

void Parser::declare_run() {
  group_ = "Run";
  if (training()) {
    train::TrainOptions& options = command_.training;
    number<double>("--num_train_epochs", options.epochs, kPositive, "May be a fraction");
    number<int64_t>("--max_steps", options.max_steps, {-1, 1e9, "a whole number up to 1e9, or -1"},
                    "Applied steps; replaces the epochs");
    number<int64_t>("--per_device_train_batch_size", options.batch_size, kCount,
                    "Records in a training batch");
    number<int64_t>("--gradient_accumulation_steps", options.accumulation_steps, kCount,
                    "Batches in a step");
    number<double>("--logging_steps", options.logging_steps, kPositive,
                   "Steps to a line of metrics.jsonl");
    number<uint64_t>("--seed", options.seed, {0, 0x1p64, "a whole number, 0 or more"},
                     "For the head, data order and dropout");
  }
  number<int64_t>("--per_device_eval_batch_size", command_.run.eval_batch_size, kCount,
                  "Records in an evaluation batch");
  number<int>("--threads", command_.run.threads, {1, 4096, "a whole number from 1 to 4096"},
              "Default: one for each core");
  add("--device", "NAME", "Where to compute", [](const std::string& value) {
    if (value == "cpu") return;
    fail("--device {}: this version of Mezzo does not have that device. Pass --device cpu", value);
  })->default_str("cpu");
}

void Parser::declare_data() {
  group_ = "Data";
  tasks::Options& job = command_.job;
  number<int64_t>("--max_seq_length", job.settings.max_seq_length, kCount,
                  training() ? "Default: 512 or the model's limit" : "Default: as in training")
      ->default_str("");
  if (training()) {
    number<int64_t>("--max_train_samples", job.max_train_samples, kCount,
                    "Train on the first N records");
  }
  number<int64_t>("--max_eval_samples", job.max_eval_samples, kCount,
                  "Evaluate or predict the first N records");
  TextColumns& columns = job.settings.columns;
  text("--text_column_name", "COLUMN", columns.text, "A name, or a position from 1");
  text("--text_pair_column_name", "COLUMN", columns.text_pair, "The second text of a pair");
  text("--label_column_name", "COLUMN", columns.label, "The label");
}

std::vector<std::string> Parser::spell_for_cli11(const Flag& flag) const {
  if (flag.values.size() > 1) {
    fail("unexpected '{}' after {} {}", flag.values[1], flag.name, flag.values[0]);
  }
  if (app_.get_option(flag.name)->get_expected_max() > 0) {
    if (flag.values.empty() || flag.values[0].empty()) fail("{} needs a value", flag.name);
    return {flag.name, flag.values[0]};
  }
  const std::optional<bool> on = flag.values.empty() ? true : parse_boolean(flag.values[0]);
  if (!on) fail("{} takes True or False, not '{}'", flag.name, flag.values[0]);
  return {std::format("{}={}", flag.name, *on)};
}

void Parser::reject(const Flag& flag) const {
  for (const VerbInfo& other : kVerbs) {
    if (Parser(other).knows(flag.name)) {
      fail("{} is a flag of 'mezzo {}', not of '{}'", flag.name, other.name, app_.get_name());
    }
  }
  std::vector<std::string> names;
  for (const CLI::Option* option : app_.get_options()) names.push_back(option->get_name());
  if (training()) std::ranges::copy(foreign_flag_names(), std::back_inserter(names));
  fail("unknown flag {}. Did you mean {}?", flag.name, nearest(flag.name, names));
}

void Parser::settle_optimizer() {
  if (optimizer_ == "sgd") {
    command_.training.optimizer = SGD{.lr = adamw_.lr, .weight_decay = adamw_.weight_decay};
    return;
  }
  if (optimizer_.starts_with("adamw_")) {
    command_.notes.push_back(std::format("--optim {} is Mezzo's own fp32 AdamW here", optimizer_));
  } else if (optimizer_ != "adamw") {
    fail("--optim {}: this version of Mezzo does not have that optimizer. Pass adamw or sgd",
         optimizer_);
  }
  command_.training.optimizer = adamw_;
}

void Parser::settle_schedule() {
  train::TrainOptions& options = command_.training;
  if (scheduler_ == "cosine") {
    options.decay = Decay::cosine;
  } else if (scheduler_ == "constant" || scheduler_ == "constant_with_warmup") {
    options.decay = Decay::constant;
  } else if (scheduler_ != "linear") {
    fail("--lr_scheduler_type needs linear, cosine, constant or constant_with_warmup, not '{}'",
         scheduler_);
  }
  const bool has_ratio = options.warmup_ratio.value_or(0) > 0;
  if (scheduler_ == "constant" && (options.warmup_steps > 0 || has_ratio)) {
    command_.notes.emplace_back(
        "the constant schedule has no warm-up, as in Transformers; constant_with_warmup has");
    options.warmup_steps = 0;
    options.warmup_ratio.reset();
  } else if (options.warmup_steps > 0) {
    if (has_ratio) command_.notes.emplace_back("--warmup_steps overrides --warmup_ratio");
    options.warmup_ratio.reset();
  }
}

Command Parser::parse(const std::vector<Flag>& flags) {
  const auto is_help = [](const Flag& flag) { return flag.name == "--help" || flag.name == "-h"; };
  if (std::ranges::any_of(flags, is_help)) return {.text = app_.help()};

  // One list of precision and data flags serves every verb that runs a model.
  const auto only_trains = [this](const Flag& flag) {
    return knows("--task") && (flag.name == "--loss_scale" || flag.name == "--max_train_samples" ||
                               flag.name == "--seed");
  };
  std::vector<std::string> words;
  std::string harmless;
  for (const Flag& flag : flags) {
    if (training() && flag.name == "--do_train" && flag.values.size() == 1 &&
        parse_boolean(flag.values[0]) == false) {
      fail("--do_train False: to score a model without training it, use 'mezzo evaluate'");
    }
    if (knows(flag.name)) {
      std::ranges::move(spell_for_cli11(flag), std::back_inserter(words));
    } else if (only_trains(flag) || is_harmless(flag)) {
      harmless += (harmless.empty() ? "" : ", ") + flag.name;
    } else {
      reject(flag);
    }
  }
  if (!harmless.empty()) command_.notes.push_back("accepted, but with no effect here: " + harmless);

  try {
    std::ranges::reverse(words);  // As CLI11 wants them.
    app_.parse(words);
  } catch (const CLI::ParseError& error) {
    fail("{}. See '{} --help'", error.what(), app_.get_name());
  }
  settle_optimizer();
  settle_schedule();
  return command_;
}

std::string overview() {
  std::string text = "Mixed-precision training of transformer encoders.\n\nmezzo VERB [FLAGS]\n\n";
  for (const VerbInfo& verb : kVerbs) text += std::format("  {:10}{}\n", verb.name, verb.summary);
  return text + "\n'mezzo VERB --help' lists a verb's flags.\n";
}

}  // namespace

Command parse_command_line(std::span<const std::string> words) {
  if (words.empty()) fail("a verb is missing.\n\n{}", overview());
  const std::string& first = words.front();
  if (first == "--help" || first == "-h" || first == "help") return {.text = overview()};
  if (first == "--version") return {.text = "mezzo " MEZZO_VERSION "\n"};

  std::vector<std::string> names;
  for (const VerbInfo& verb : kVerbs) {
    if (first == verb.name) return Parser(verb).parse(group_flags(words.subspan(1)));
    names.emplace_back(verb.name);
  }
  if (first == "check" || first == "report") {
    fail("this version of Mezzo does not have 'mezzo {}'. See 'mezzo --help'", first);
  }
  if (first.starts_with('-')) fail("a verb must come before {}. See 'mezzo --help'", first);
  fail("unknown verb '{}'. Did you mean '{}'?", first, nearest(first, names));
}

}  // namespace mezzo::cli
