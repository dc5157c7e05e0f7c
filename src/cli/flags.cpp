#include "cli/flags.h"

#include <optional>
#include <string_view>

#include "base/fail.h"
#include "cli/json_arguments.h"
#include "cli/task_flags.h"

namespace mezzo::cli {
namespace {

Strategy parse_strategy(std::string_view flag, const std::string& word, bool allows_best) {
  if (word == "no") return Strategy::no;
  if (word == "steps") return Strategy::steps;
  if (word == "epoch") return Strategy::epoch;
  if (word == "best" && allows_best) return Strategy::best;
  fail("{} needs no, steps{}, not '{}'", flag, allows_best ? ", epoch or best" : " or epoch", word);
}

void declare_hub(FlagSet& flags, HubOptions& hub) {
  flags.text({"--model_revision", "NAME", "A Hub model's branch, tag or commit", "main"},
             hub.revision);
  flags.text({"--cache_dir", "DIR", "For Hub downloads and tokenized data"}, hub.cache);
  flags.text({"--token", "TEXT", "For a private model or data set. Default: $HF_TOKEN"}, hub.token);
}

void declare_dataset(FlagSet& flags, Draft& draft) {
  const Verb verb = draft.command.verb;
  const bool training = draft.command.takes_training_flags();
  TaskOptions& task = draft.command.task;
  flags.text({"--dataset_name", "NAME", "A Hub data set or a folder, in place of the files"},
             task.dataset_name);
  flags.text({"--dataset_config_name", "NAME", "One of its configs"}, task.dataset_config_name);
  flags.text({"--dataset_revision", "NAME", "Its branch, tag or commit", "main"},
             task.dataset_revision);
  flags.text({"--task_name", "NAME", "A task of GLUE, or for ner the column NAME_tags"},
             draft.task_name);
  flags.text({"--dataset_path", "FILE", "Tevatron's name for the file of the records"},
             draft.dataset_path);
  if (training)
    flags.text({"--train_split_name", "NAME", "The split to train on", "train"},
               task.train_split_name);
  if (verb != Verb::predict) {
    flags.text({"--validation_split_name", "NAME", "The split to score", "validation"},
               task.validation_split_name);
  }
  if (verb != Verb::evaluate)
    flags.text({"--test_split_name", "NAME", "The split to predict", "test"}, task.test_split_name);
}

void declare_files(FlagSet& flags, Draft& draft) {
  Command& command = draft.command;
  const bool training = command.takes_training_flags();
  TaskOptions& task = command.task;
  flags.text(
      {"--task", "TASK", "The task, such as classification, if the model does not settle it"},
      task.task);
  if (training) {
    flags.text({"--train_file", "FILE", "CSV, TSV, JSON, Parquet or a pattern of them"},
               task.train_file);
    flags.number<int64_t>("--max_train_samples", task.max_train_samples, kCount,
                          "Train on the first N records");
  }
  if (command.verb != Verb::predict) {
    flags.text({"--validation_file", "FILE", "The labelled records to score"},
               task.validation_file);
  }
  if (command.verb != Verb::evaluate) {
    flags.text({"--test_file", "FILE",
                training ? "To predict afterwards, into predictions.jsonl"
                         : "The records, or - for standard input"},
               task.test_file);
  }
  declare_dataset(flags, draft);
  flags.text({"--encoding", "NAME", "Of the data files, if not UTF-8: windows-1252, gb18030"},
             task.encoding);
  flags.boolean("--header", "Whether the first row of a table names its columns",
                [&task](bool on) { task.header = on; });
  flags.number<int64_t>("--max_eval_samples", task.max_eval_samples, kCount,
                        "Evaluate the first N records");
  if (command.verb != Verb::evaluate) {
    flags.number<int64_t>("--max_predict_samples", task.max_predict_samples, kCount,
                          "Predict the first N records");
  }
  if (!training) return;
  flags.boolean("--ignore_mismatched_sizes", task.ignore_mismatched_sizes,
                "Let a cross-encoder's head give way to one of another size");
  TrainerOptions& options = command.trainer;
  flags.text(
      {"--output_dir", "DIR", "For the model and its metrics", "", command.verb == Verb::train},
      options.output_dir);
  flags.boolean("--overwrite_output_dir", options.overwrite_output_dir,
                "Replace a model or other files that are already there");
  flags.value({"--resume_from_checkpoint", "DIR", "Or True, for the latest in --output_dir"},
              [&command](const std::string& value) {
                const std::optional<bool> latest = parse_boolean(value);
                command.resumes_latest = latest.value_or(false);
                if (!latest) command.trainer.resume_from_checkpoint = value;
              });
}

void declare_check(FlagSet& flags, Command& command) {
  flags.begin_group("Check (the other flags are those of 'mezzo train'; nothing is written)");
  flags.number<int64_t>("--batches", command.batches, kCount, "How many to try");
  flags.boolean("--json", command.json, "Print one JSON object");
}

void declare_precision(FlagSet& flags, Command& command) {
  flags.begin_group("Precision (default: the fastest 16-bit type)");
  const auto choose = [&run = command.trainer](Precision precision) {
    return [&run, precision](bool on) {
      if (on && run.precision) fail("pass only one of --fp16, --bf16, --int16 and --fp32");
      if (on) {
        run.precision = precision;
      } else {
        run.avoided_precisions.insert(precision);
      }
    };
  };
  flags.boolean("--fp16", "Multiply in fp16", choose(Precision::fp16));
  flags.boolean("--bf16", "Multiply in bf16", choose(Precision::bf16));
  flags.boolean("--int16", "Store fp16, and multiply in blocks of integers, on a CPU",
                choose(Precision::int16));
  flags.boolean("--fp32", "Multiply in fp32", choose(Precision::fp32));
  const auto evaluate_in = [&run = command.trainer](Precision precision) {
    return [&run, precision](bool on) {
      if (on && run.eval_precision) fail("pass only one of --fp16_full_eval and --bf16_full_eval");
      if (on) run.eval_precision = precision;
    };
  };
  flags.boolean("--fp16_full_eval", "Evaluate and predict in fp16", evaluate_in(Precision::fp16));
  flags.boolean("--bf16_full_eval", "Evaluate and predict in bf16", evaluate_in(Precision::bf16));
  flags.boolean("--range_scaling", command.trainer.range_scaling,
                "On by default; False gives plain fp16");
  if (!command.takes_training_flags()) return;
  flags.value({"--loss_scale", "X", "For fp16: dynamic, or a fixed number", "dynamic"},
              [&command](const std::string& value) {
                if (value == "dynamic") return;
                command.trainer.loss_scale = parse_number<double>(
                    "--loss_scale", value, {1e-38, 1e38, "'dynamic' or a number above 0"});
              });
}

void declare_optimizer(FlagSet& flags, Draft& draft) {
  flags.begin_group("Optimizer");
  TrainerOptions& options = draft.command.trainer;
  AdamW& adamw = draft.adamw;
  flags.text(
      {"--optim", "NAME", "adamw, adafactor, lamb, or sgd without momentum", draft.optimizer},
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
  flags.text({"--lr_scheduler_type", "NAME",
              "As in Transformers: linear, cosine, constant and so on", draft.scheduler},
             draft.scheduler);
  flags.value({"--lr_scheduler_kwargs", "JSON", R"(The schedule's own, such as {"min_lr": 1e-6})"},
              [&options](const std::string& text) {
                options.lr_scheduler_kwargs = parse_schedule_arguments(text);
              });
  flags.number<double>("--warmup_steps", options.warmup_steps, kSteps,
                       "Below 1, a share of the run");
  flags.number<double>("--warmup_ratio", options.warmup_ratio, kShare,
                       "Warm-up as a share of the run");
}

void declare_run(FlagSet& flags, Draft& draft) {
  Command& command = draft.command;
  flags.begin_group("Run");
  if (command.takes_training_flags()) {
    TrainerOptions& options = command.trainer;
    flags.number<double>("--num_train_epochs", options.num_train_epochs, kPositive,
                         "May be a fraction");
    flags.number<int64_t>("--max_steps", options.max_steps,
                          {-1, 1e9, "a whole number up to 1e9, or -1"},
                          "Applied steps; replaces the epochs");
    flags.number<int64_t>("--per_device_train_batch_size", options.per_device_train_batch_size,
                          kCount, "Records in a training batch");
    flags.number<int64_t>("--gradient_accumulation_steps", options.gradient_accumulation_steps,
                          kCount, "Batches in a step");
    flags.boolean("--gradient_checkpointing", options.gradient_checkpointing,
                  "Save memory by running each layer again in backward");
    flags.boolean("--group_by_length", options.group_by_length,
                  "Put records of like length in one step");
    flags.value({"--train_sampling_strategy", "NAME", "random or group_by_length", "random"},
                [&options](const std::string& name) {
                  if (name != "random" && name != "group_by_length")
                    fail(
                        "--train_sampling_strategy needs random or group_by_length, not '{}': "
                        "Mezzo always shuffles",
                        name);
                  options.group_by_length = options.group_by_length || name != "random";
                });
    flags.value({"--report_to", "NAME", "tensorboard or none"}, [&draft](const std::string& names) {
      const auto has = [list = ',' + names + ','](const char* name) {
        return list.find(name) != std::string::npos;
      };
      draft.tensorboard = has(",tensorboard,") || has(",all,");
      if (names != "tensorboard" && names != "none" && names != "all") {
        draft.command.notes.push_back(
            std::format("--report_to {}: of those, Mezzo reports only to tensorboard", names));
      }
    });
    flags.text({"--logging_dir", "DIR", "For TensorBoard's files. Default: runs, in --output_dir"},
               options.logging_dir);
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
  flags.boolean("--full_determinism", command.trainer.full_determinism,
                "Refuse a GPU, where runs differ by rounding");
  flags.number<int64_t>(
      "--ddp_timeout", command.trainer.ddp_timeout, kCount,
      "Seconds that NCCL waits for the others; also for a lost machine, up to 60");
  flags.number<int64_t>("--per_device_eval_batch_size", command.trainer.per_device_eval_batch_size,
                        kCount, "Records in an evaluation batch");
  flags.number<int>("--threads", command.trainer.threads,
                    {1, 4096, "a whole number from 1 to 4096"}, "Default: one for each core");
  flags.text({"--device", "NAME", "cpu, cuda or cuda:N. Default: a GPU if there is one"},
             command.trainer.device);
  for (const char* name : {"--use_cpu", "--no_cuda"}) {
    flags.boolean(name, "The same as --device cpu",
                  [&draft](bool on) { draft.use_cpu = draft.use_cpu || on; });
  }
}

void declare_milestones(FlagSet& flags, TrainerOptions& options) {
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

}  // namespace

void declare_flags(FlagSet& flags, Draft& draft) {
  Command& command = draft.command;
  if (command.verb == Verb::info || command.verb == Verb::report) return;
  if (command.verb == Verb::check) declare_check(flags, command);
  const bool training = command.takes_training_flags();
  flags.begin_group("Model and files");
  flags.text({"--model_name_or_path", "MODEL", "A Transformers folder or a Hub id", "", !training},
             command.task.model_name_or_path);
  declare_hub(flags, command.hub);
  if (command.verb == Verb::merge) {
    flags.text({"--output_dir", "DIR", "For the whole model", "", true},
               command.trainer.output_dir);
    flags.boolean("--overwrite_output_dir", command.trainer.overwrite_output_dir,
                  "Replace a model that is already there");
    return;
  }
  if (command.verb == Verb::tokenize) {
    flags.number<int64_t>("--max_seq_length", command.task.max_seq_length, kCount,
                          "Cut each line to this many ids");
    return;
  }
  declare_files(flags, draft);
  declare_precision(flags, command);
  if (training) declare_optimizer(flags, draft);
  declare_run(flags, draft);
  if (training) declare_milestones(flags, command.trainer);
  declare_task_flags(flags, command);
}

}  // namespace mezzo::cli
