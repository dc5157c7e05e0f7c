#include "cli/flags.h"

#include <format>
#include <limits>
#include <optional>
#include <string_view>
#include <type_traits>
#include <variant>

#include "core/fail.h"

namespace mezzo::cli {
namespace {

// The limits keep products of two numbers within 64 bits.
constexpr double kTiny = std::numeric_limits<double>::min();
constexpr Range kCount{1, 1e9, "a whole number from 1 to 1e9"};
constexpr Range kPositive{kTiny, 1e9, "a number above 0, up to 1e9"};
constexpr Range kSteps{0, 1e9, "a number from 0 to 1e9"};
constexpr Range kNotNegative{0, 1e38, "a finite number, 0 or more"};
constexpr Range kShare{0, 1, "a number from 0 to 1"};
constexpr Range kSeed{0, 0x1p64, "a whole number, 0 or more"};
constexpr Range kBeta{0, 1 - 1e-16, "a number from 0 to below 1"};

train::DeviceOptions parse_device(const std::string& word) {
  constexpr std::string_view kNumbered = "cuda:";
  if (word == "cpu") return {train::DeviceKind::cpu};
  if (word == "cuda") return {train::DeviceKind::cuda};
  if (!word.starts_with(kNumbered)) fail("--device needs cpu, cuda or cuda:N, not '{}'", word);
  return {train::DeviceKind::cuda, parse_number<int>("--device", word.substr(kNumbered.size()),
                                                     {0, 127, "a GPU's number after 'cuda:'"})};
}

train::Strategy parse_strategy(std::string_view flag, const std::string& word, bool allows_best) {
  if (word == "no") return train::Strategy::no;
  if (word == "steps") return train::Strategy::steps;
  if (word == "epoch") return train::Strategy::epoch;
  if (word == "best" && allows_best) return train::Strategy::best;
  fail("{} needs no, steps{}, not '{}'", flag, allows_best ? ", epoch or best" : " or epoch", word);
}

void declare_hub(FlagSet& flags, io::HubChoices& hub) {
  flags.text({"--model_revision", "NAME", "A Hub model's branch, tag or commit", "main"},
             hub.revision);
  flags.text({"--cache_dir", "DIR", "For Hub downloads. Default: $HF_HUB_CACHE"}, hub.cache);
  flags.text({"--token", "TEXT", "For a private Hub model. Default: $HF_TOKEN"}, hub.token);
}

void declare_files(FlagSet& flags, Command& command) {
  const bool training = command.takes_training_flags();
  tasks::Options& job = command.job;
  flags.text({"--task", "TASK", "The job, such as classification, if the model does not settle it"},
             job.settings.task);
  if (training) {
    flags.text({"--train_file", "FILE", "CSV, TSV, JSON or JSON Lines", "", true}, job.train_file);
    flags.number<int64_t>("--max_train_samples", job.max_train_samples, kCount,
                          "Train on the first N records");
  }
  if (command.verb == Verb::predict) {
    flags.text({"--test_file", "FILE", "The records; any labels are ignored", "", true},
               job.test_file);
  } else {
    flags.text({"--validation_file", "FILE", "The labelled records to score", "", !training},
               job.validation_file);
  }
  flags.text({"--encoding", "NAME", "Of the data files, if not UTF-8: windows-1252, gb18030"},
             job.encoding);
  flags.boolean("--header", "Whether the first row of a table names its columns",
                [&job](bool on) { job.header = on; });
  flags.number<int64_t>("--max_eval_samples", job.max_eval_samples, kCount,
                        "Evaluate or predict the first N records");
  if (command.verb == Verb::predict) {
    flags.number<int64_t>("--max_predict_samples", job.max_eval_samples, kCount, "The same");
  }
  if (!training) return;
  flags.boolean("--ignore_mismatched_sizes", job.ignore_mismatched_sizes,
                "Let a cross-encoder's head give way to one of another size");
  train::TrainOptions& options = command.training;
  flags.text(
      {"--output_dir", "DIR", "For the model and its metrics", "", command.verb == Verb::train},
      options.output_dir);
  flags.boolean("--overwrite_output_dir", options.overwrite_output_dir,
                "Replace a model or other files that are already there");
  flags.value({"--resume_from_checkpoint", "DIR", "Or True, for the latest in --output_dir"},
              [&options](const std::string& value) {
                const std::optional<bool> latest = parse_boolean(value);
                options.resume_from_latest = latest.value_or(false);
                if (!latest) options.resume_from = value;
              });
}

void declare_check(FlagSet& flags, train::CheckOptions& options) {
  flags.begin_group("Check (the other flags are those of 'mezzo train'; nothing is written)");
  flags.number<int64_t>("--batches", options.batches, kCount, "How many to try");
  flags.boolean("--json", options.json, "Print one JSON object");
}

void declare_precision(FlagSet& flags, Command& command) {
  flags.begin_group("Precision (default: the fastest 16-bit type)");
  const auto choose = [&run = command.run](Precision precision) {
    return [&run, precision](bool on) {
      if (on && run.precision) fail("pass only one of --fp16, --bf16 and --fp32");
      if (on) {
        run.precision = precision;
      } else {
        run.declined.insert(precision);
      }
    };
  };
  flags.boolean("--fp16", "Multiply in fp16", choose(Precision::fp16));
  flags.boolean("--bf16", "Multiply in bf16", choose(Precision::bf16));
  flags.boolean("--fp32", "Multiply in fp32", choose(Precision::fp32));
  const auto evaluate_in = [&run = command.run](Precision precision) {
    return [&run, precision](bool on) {
      if (on && run.eval_precision) fail("pass only one of --fp16_full_eval and --bf16_full_eval");
      if (on) run.eval_precision = precision;
    };
  };
  flags.boolean("--fp16_full_eval", "Evaluate and predict in fp16", evaluate_in(Precision::fp16));
  flags.boolean("--bf16_full_eval", "Evaluate and predict in bf16", evaluate_in(Precision::bf16));
  flags.boolean("--range_scaling", command.run.range_scaling,
                "On by default; False gives plain fp16");
  if (!command.takes_training_flags()) return;
  flags.value({"--loss_scale", "X", "For fp16: dynamic, or a fixed number", "dynamic"},
              [&command](const std::string& value) {
                if (value == "dynamic") return;
                command.training.static_loss_scale = parse_number<double>(
                    "--loss_scale", value, {1e-38, 1e38, "'dynamic' or a number above 0"});
              });
}

void declare_optimizer(FlagSet& flags, Draft& draft) {
  flags.begin_group("Optimizer");
  train::TrainOptions& options = draft.command.training;
  AdamW& adamw = draft.adamw;
  flags.text({"--optim", "NAME", "adamw, adafactor, or sgd without momentum", draft.optimizer},
             draft.optimizer);
  flags.boolean("--adafactor", draft.adafactor, "The same as --optim adafactor, and wins over it");
  flags.number<double>("--learning_rate", adamw.lr, kNotNegative, "The peak rate");
  flags.number<double>("--weight_decay", adamw.weight_decay, kNotNegative,
                       "Spares biases and norms");
  flags.number<double>("--adam_beta1", adamw.beta1, kBeta, "Decay of the mean gradient");
  flags.number<double>("--adam_beta2", adamw.beta2, kBeta, "Decay of the mean squared gradient");
  flags.number<double>("--adam_epsilon", adamw.eps, kPositive, "Added to the divisor");
  flags.number<double>("--max_grad_norm", options.max_grad_norm, kNotNegative,
                       "0 turns clipping off");
  flags.text({"--lr_scheduler_type", "NAME", "linear, cosine, constant or constant_with_warmup",
              draft.scheduler},
             draft.scheduler);
  flags.number<double>("--warmup_steps", options.warmup_steps, kSteps,
                       "Below 1, a share of the run");
  flags.number<double>("--warmup_ratio", options.warmup_ratio, kShare,
                       "Warm-up as a share of the run");
}

void declare_run(FlagSet& flags, Draft& draft) {
  Command& command = draft.command;
  flags.begin_group("Run");
  if (command.takes_training_flags()) {
    train::TrainOptions& options = command.training;
    flags.number<double>("--num_train_epochs", options.epochs, kPositive, "May be a fraction");
    flags.number<int64_t>("--max_steps", options.max_steps,
                          {-1, 1e9, "a whole number up to 1e9, or -1"},
                          "Applied steps; replaces the epochs");
    flags.number<int64_t>("--per_device_train_batch_size", options.batch_size, kCount,
                          "Records in a training batch");
    flags.number<int64_t>("--gradient_accumulation_steps", options.accumulation_steps, kCount,
                          "Batches in a step");
    flags.boolean("--gradient_checkpointing", options.gradient_checkpointing,
                  "Save memory by running each layer again in backward");
    flags.boolean("--group_by_length", options.group_by_length,
                  "Put records of like length in one step");
    flags.value({"--logging_strategy", "NAME", "no, steps or epoch", "steps"},
                [&options](const std::string& value) {
                  options.logging_strategy = parse_strategy("--logging_strategy", value, false);
                });
    flags.number<double>("--logging_steps", options.logging_steps, kPositive,
                         "Steps to a line of metrics.jsonl");
    flags.boolean("--logging_first_step", options.logging_first_step,
                  "Give the first step a line of its own");
    flags.number<uint64_t>("--seed", options.seed, kSeed, "For the head, data order and dropout");
    flags.number<uint64_t>("--data_seed", options.data_seed, kSeed,
                           "For the data order. Default: --seed");
  }
  flags.boolean("--full_determinism", command.run.needs_determinism,
                "Refuse a GPU, where runs differ by rounding");
  flags.number<int64_t>("--ddp_timeout", command.run.gpu_timeout_seconds, kCount,
                        "Seconds that NCCL waits for the other processes");
  flags.number<int64_t>("--per_device_eval_batch_size", command.run.eval_batch_size, kCount,
                        "Records in an evaluation batch");
  flags.number<int>("--threads", command.run.threads, {1, 4096, "a whole number from 1 to 4096"},
                    "Default: one for each core");
  train::DeviceOptions& device = command.run.device;
  flags.value({"--device", "NAME", "cpu, cuda or cuda:N. Default: a GPU if there is one"},
              [&device](const std::string& value) { device = parse_device(value); });
  for (const char* name : {"--use_cpu", "--no_cuda"}) {
    flags.boolean(name, "The same as --device cpu",
                  [&draft](bool on) { draft.use_cpu = draft.use_cpu || on; });
  }
}

void declare_milestones(FlagSet& flags, train::MilestoneOptions& options) {
  flags.begin_group("Evaluation and saving during training");
  flags.value({"--eval_strategy", "NAME", "no, steps or epoch", "no"},
              [&options](const std::string& value) {
                options.eval_strategy = parse_strategy("--eval_strategy", value, false);
              });
  flags.value({"--eval_steps", "X", "Default: --logging_steps"},
              [&options](const std::string& value) {
                options.eval_steps = parse_number<double>("--eval_steps", value, kSteps);
              });
  flags.value({"--save_strategy", "NAME", "no, steps, epoch or best", "steps"},
              [&options](const std::string& value) {
                options.save_strategy = parse_strategy("--save_strategy", value, true);
              });
  flags.number<double>("--save_steps", options.save_steps, kSteps, "Below 1, a share of the run");
  flags.number<int64_t>("--save_total_limit", options.save_total_limit,
                        {0, 1e9, "a whole number from 0 to 1e9"},
                        "Checkpoints to keep; 0 keeps all");
  flags.boolean("--save_only_model", options.save_only_model,
                "Leave out of checkpoints what resuming needs");
  flags.boolean("--load_best_model_at_end", options.load_best_model_at_end,
                "Save the best model, not the last");
  flags.text({"--metric_for_best_model", "NAME", "With or without eval_", "loss"},
             options.metric_for_best_model);
  flags.boolean("--greater_is_better", "Default: unless it is loss, mse or perplexity",
                [&options](bool on) { options.greater_is_better = on; });
  flags.number<int64_t>("--early_stopping_patience", options.early_stopping_patience, kCount,
                        "Stop after N evaluations with no new best");
}

template <class Value>
void declare_setting(FlagSet& flags, const tasks::TaskSetting& setting, Value& target) {
  if constexpr (std::is_same_v<Value, bool>) {
    flags.boolean(setting.flag, target, setting.help);
  } else if constexpr (std::is_same_v<Value, std::string>) {
    flags.text({setting.flag, "TEXT", setting.help, target, false, target.empty()}, target);
  } else {
    constexpr bool kWhole = std::is_integral_v<Value>;
    flags.value({setting.flag, kWhole ? "N" : "X", setting.help,
                 target > 0 ? std::format("{}", target) : ""},
                [&setting, &target](const std::string& word) {
                  const std::string range = std::format("a {}number above 0, up to {:g}",
                                                        kWhole ? "whole " : "", setting.largest);
                  target = parse_number<Value>(setting.flag, word,
                                               {kTiny, setting.largest, range.c_str()});
                });
  }
}

void declare_task(FlagSet& flags, Command& command) {
  flags.begin_group(kTaskGroup);
  tasks::Options& job = command.job;
  flags.number<int64_t>("--max_seq_length", job.settings.max_seq_length, kCount,
                        "Default: the tokenizer's model_max_length, or 512");
  TextColumns& columns = job.settings.columns;
  flags.text({"--text_column_name", "COLUMN", "A name, or a position from 1"}, columns.text);
  flags.text({"--text_pair_column_name", "COLUMN", "The second text of a pair, or none"},
             columns.text_pair);
  flags.text({"--label_column_name", "COLUMN", "The label"}, columns.label);
  flags.text({"--class_names", "A,B,C", "The classes, in the order of their numbers"},
             job.class_names);
  flags.value({"--unlabelled", "VALUE", "The label of records to leave out; -100 always is", "",
               false, true},
              [&job](const std::string& value) { job.unlabelled = value; });
  for (const tasks::TaskSetting& setting : tasks::kTaskSettings) {
    std::visit([&](auto member) { declare_setting(flags, setting, job.settings.*member); },
               setting.member);
  }
  flags.text({"--corpus_file", "FILE", "retrieval: the passages to search; not remembered"},
             job.corpus_file);
  if (!command.takes_training_flags()) return;
  flags.boolean("--new_head", job.new_head,
                "Start the head fresh, even if the checkpoint has one that suits");
  flags.text({"--config_name", "MODEL", "mlm: train this architecture from scratch"},
             job.config_name);
  flags.text({"--tokenizer_name", "MODEL", "mlm: take the tokenizer from here"},
             job.tokenizer_name);
}

}  // namespace

void declare_flags(FlagSet& flags, Draft& draft) {
  Command& command = draft.command;
  if (command.verb == Verb::info || command.verb == Verb::report) return;
  if (command.verb == Verb::check) declare_check(flags, command.check);
  const bool training = command.takes_training_flags();
  flags.begin_group("Model and files");
  flags.text({"--model_name_or_path", "MODEL", "A Transformers folder or a Hub id", "", !training},
             command.job.model);
  declare_hub(flags, command.hub);
  if (command.verb == Verb::tokenize) {
    flags.number<int64_t>("--max_seq_length", command.job.settings.max_seq_length, kCount,
                          "Cut each line to this many ids");
    return;
  }
  declare_files(flags, command);
  declare_precision(flags, command);
  if (training) declare_optimizer(flags, draft);
  declare_run(flags, draft);
  if (training) declare_milestones(flags, command.training.milestones);
  declare_task(flags, command);
}

}  // namespace mezzo::cli
