#include "cli/command_line.h"

#include <gmock/gmock.h>

#include <iterator>
#include <sstream>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "mezzo/core/errors.h"

namespace mezzo::cli {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::ThrowsMessage;

// Pairs of a command line and a part of its error.
using Refusals = std::vector<std::pair<std::string, std::string>>;

Command parse(const std::string& line) {
  std::istringstream stream(line);
  return parse_command_line(
      std::vector<std::string>(std::istream_iterator<std::string>(stream), {}));
}

Command parse_train(const std::string& flags) {
  return parse("train --task t --model_name_or_path m --train_file f --output_dir d " + flags);
}

// Its name, then its settings in the order of theirs.
std::string optimizer_of(const Command& command) {
  const auto& rule = *command.trainer.optimizer.rule();
  std::ostringstream text;
  text << rule.name();
  for (const auto& [name, value] : rule.settings()) text << ' ' << value;
  return text.str();
}

void expect_refusals(Command (*parser)(const std::string&), const Refusals& refusals) {
  for (const auto& refusal : refusals) {
    EXPECT_THAT([&] { parser(refusal.first); },
                ThrowsMessage<InputError>(HasSubstr(refusal.second)))
        << refusal.first;
  }
}

TEST(CommandLine, HasTheDefaultsOfTransformers) {
  const Command command = parse_train("");
  EXPECT_EQ(optimizer_of(command), "adamw 0.9 0.999 1e-08 5e-05 0");
  EXPECT_EQ(command.trainer.max_grad_norm, 1);
  EXPECT_EQ(command.trainer.lr_scheduler_type, Decay::linear);
  EXPECT_EQ(command.trainer.num_train_epochs, 3);
  EXPECT_EQ(command.trainer.per_device_train_batch_size, 8);
  EXPECT_EQ(command.trainer.logging_steps, 500);
  EXPECT_EQ(command.trainer.seed, 42);
  EXPECT_EQ(command.trainer.per_device_eval_batch_size, 8);
  EXPECT_EQ(command.trainer.precision, std::nullopt);
  EXPECT_TRUE(command.trainer.range_scaling);
  EXPECT_THAT(command.notes, IsEmpty());
}

TEST(CommandLine, EachFlagSetsItsOption) {
  const Command command = parse_train(
      "--validation_file v --overwrite_output_dir --bf16 --loss_scale 128 --learning_rate 0.5 "
      "--weight_decay 0.25 --adam_beta1 0.1 --adam_beta2 0.2 --adam_epsilon 0.3 --max_grad_norm 0 "
      "--lr_scheduler_type cosine --warmup_ratio 0.4 --num_train_epochs 1.5 --max_steps 2 --seed 3 "
      "--per_device_train_batch_size 4 --per_device_eval_batch_size 5 --logging_steps 6 "
      "--gradient_accumulation_steps 7 --threads 8 --device cpu --max_seq_length 9 "
      "--max_train_samples 10 --max_eval_samples 11 --text_column_name a "
      "--text_pair_column_name b --label_column_name 3 --gradient_checkpointing");
  const TaskOptions& task = command.task;
  EXPECT_THAT(
      (std::vector<std::string>{task.task, task.model_name_or_path, task.train_file,
                                task.validation_file, task.test_file, command.trainer.output_dir}),
      ElementsAre("t", "m", "f", "v", "", "d"));
  EXPECT_THAT(task.columns, testing::FieldsAre("a", "b", "3"));
  EXPECT_EQ(task.max_seq_length, 9);
  EXPECT_EQ(task.max_train_samples, 10);
  EXPECT_EQ(task.max_eval_samples, 11);
  EXPECT_EQ(optimizer_of(command), "adamw 0.1 0.2 0.3 0.5 0.25");
  const TrainerOptions& options = command.trainer;
  EXPECT_TRUE(options.overwrite_output_dir && options.gradient_checkpointing &&
              !command.resumes_latest);
  EXPECT_THAT(std::tie(options.device, options.precision, options.threads,
                       options.per_device_eval_batch_size),
              testing::FieldsAre("cpu", Precision::bf16, 8, 5));
  EXPECT_EQ(options.lr_scheduler_type, Decay::cosine);
  EXPECT_THAT(
      std::tie(options.max_grad_norm, options.loss_scale, options.per_device_train_batch_size,
               options.gradient_accumulation_steps, options.num_train_epochs, options.max_steps,
               options.seed, options.warmup_steps, options.logging_steps, options.warmup_ratio),
      testing::FieldsAre(0, 128, 4, 7, 1.5, 2, 3, 0, 6, 0.4));
}

TEST(CommandLine, DoesWhatTransformersFlagsAsk) {
  const Command command = parse_train(
      "--cache_dir c --model_revision v1 --token t --logging_strategy epoch --logging_first_step "
      "--group_by_length --data_seed 5 --fp32 --bf16_full_eval --full_determinism --ddp_timeout 9 "
      "--ignore_mismatched_sizes --validation_file v --do_eval False");
  EXPECT_THAT(command.hub, testing::FieldsAre("c", "v1", "t"));
  EXPECT_EQ(command.trainer.logging_strategy, Strategy::epoch);
  EXPECT_TRUE(command.trainer.logging_first_step && command.trainer.group_by_length &&
              command.trainer.full_determinism && command.task.ignore_mismatched_sizes);
  EXPECT_EQ(command.trainer.data_seed, 5);
  EXPECT_EQ(command.trainer.eval_precision, Precision::bf16);
  EXPECT_EQ(command.trainer.ddp_timeout, 9);
  EXPECT_EQ(command.task.validation_file, "");
  EXPECT_THAT(command.notes, IsEmpty());
  EXPECT_EQ(parse("predict --model_name_or_path m --test_file f --do_predict --fp16_full_eval")
                .trainer.precision,
            Precision::fp16);
}

TEST(CommandLine, TakesLabelsThatLookLikeFlagsOrAreEmpty) {
  for (const std::string value : {"", "-", "-1", "-1,0,1", R"(["NaN","-"])"}) {
    const std::vector<std::string> words{"evaluate", "--model_name_or_path=m",
                                         "--validation_file=v", "--unlabelled", value};
    EXPECT_EQ(parse_command_line(words).task.unlabelled, value);
  }
  EXPECT_EQ(parse_train("--class_names=-,a").task.class_names, "-,a");
}

TEST(CommandLine, SuggestsOnlyWhatIsNear) {
  for (const std::string flags : {"--x", "--steps 1", "--zero_stage"}) {
    EXPECT_THAT([&] { parse_train(flags); },
                ThrowsMessage<InputError>(AllOf(HasSubstr("unknown"), Not(HasSubstr("mean")))));
  }
  expect_refusals(parse, {{"finetune", "The verbs are train, "}});
}

TEST(CommandLine, EachTaskFlagSetsItsSetting) {
  const TaskOptions task =
      parse_train(
          "--hierarchical --max_segments 2 --max_seg_length 3 --label_all_tokens --pooling mean "
          "--normalize --temperature 0.5 --train_group_size 4 --query_max_len 5 "
          "--passage_max_len 6 --grad_cache --gc_q_chunk_size 7 --gc_p_chunk_size 8 "
          "--source_lang a --target_lang b --source_prefix c --max_source_length 9 "
          "--max_target_length 10 --val_max_target_length 11 --num_beams 12 --mlm_probability 0.25 "
          "--line_by_line --corpus_file d --config_name e --tokenizer_name f")
          .task;
  const TaskOptions& s = task;
  EXPECT_THAT(
      (std::vector{s.hierarchical, s.label_all_tokens, s.normalize, s.grad_cache, s.line_by_line}),
      testing::Each(true));
  EXPECT_THAT(
      (std::vector{s.max_segments, s.max_seg_length, s.train_group_size, s.query_max_len,
                   s.passage_max_len, s.gc_q_chunk_size, s.gc_p_chunk_size, s.max_source_length,
                   s.max_target_length, s.val_max_target_length, s.num_beams}),
      ElementsAre(2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12));
  EXPECT_THAT((std::vector{s.temperature, s.mlm_probability}), ElementsAre(0.5, 0.25));
  EXPECT_THAT((std::vector<std::optional<std::string>>{s.pooling, s.source_lang, s.target_lang,
                                                       s.source_prefix, task.corpus_file.string(),
                                                       task.config_name, task.tokenizer_name}),
              ElementsAre("mean", "a", "b", "c", "d", "e", "f"));
}

TEST(CommandLine, ADefaultOrEmptyValueStillCountsAsGiven) {
  const TaskOptions task = parse(
                               "predict --model_name_or_path m --test_file f --normalize False "
                               "--source_prefix= --num_beams 1")
                               .task;
  EXPECT_THAT(std::tie(task.normalize, task.source_prefix, task.num_beams, task.pooling),
              testing::FieldsAre(false, "", 1, std::nullopt));
}

TEST(CommandLine, TakesAliases) {
  const TaskOptions s =
      parse_train(
          "--num_beams 2 --generation-num-beams 3 --generation_max_length 4 --q_max_len 5 "
          "--p_max_len 6 --train_n_passages 7")
          .task;
  EXPECT_THAT((std::vector{s.num_beams, s.generation_max_length, s.query_max_len, s.passage_max_len,
                           s.train_group_size}),
              ElementsAre(3, 4, 5, 6, 7));
}

TEST(CommandLine, AConfigMayStandInForTheModel) {
  EXPECT_EQ(parse("train --config_name c --train_file f --output_dir d").task.model_name_or_path,
            "");
  expect_refusals(parse, {{"train --train_file f --output_dir d", "--model_name_or_path is"}});
}

TEST(CommandLine, TakesEverySpelling) {
  for (const char* flags : {"--max_steps 7", "--max-steps 7", "--max_steps=7", "--max-steps=07",
                            "--max_steps junk --max-steps 7"}) {
    EXPECT_EQ(parse_train(flags).trainer.max_steps, 7) << flags;
  }
  EXPECT_EQ(parse_train("--max_steps -1").trainer.max_steps, -1);
  EXPECT_EQ(parse_train("--output-dir=a-b=c").trainer.output_dir, "a-b=c");
}

TEST(CommandLine, BooleansTakeAnOptionalValue) {
  for (const char* flags : {"--fp16", "--fp16 True", "--fp16=true", "--fp16 --bf16 False",
                            "--fp16 False --fp16", "--bf16 --fp16 1 --bf16 no"}) {
    EXPECT_EQ(parse_train(flags).trainer.precision, Precision::fp16) << flags;
  }
  EXPECT_EQ(parse_train("--fp16 --fp16 False").trainer.precision, std::nullopt);
  EXPECT_THAT(parse_train("--fp16 False").trainer.avoided_precisions, ElementsAre(Precision::fp16));
  EXPECT_FALSE(parse_train("--range-scaling false").trainer.range_scaling);
}

TEST(CommandLine, ChoosesTheOptimizer) {
  EXPECT_EQ(optimizer_of(parse_train("--optim sgd")), "sgd 5e-05 0");
  EXPECT_EQ(optimizer_of(parse_train("--optim lamb --adam_beta1 0.5")),
            "lamb 0.5 0.999 1e-06 5e-05 0");
  const Command fused = parse_train("--optim adamw_torch_fused --learning_rate 1");
  EXPECT_EQ(optimizer_of(fused), "adamw 0.9 0.999 1e-08 1 0");
  EXPECT_THAT(fused.notes, ElementsAre(HasSubstr("adamw_torch_fused")));
}

TEST(CommandLine, ChoosesAdafactorByEitherFlag) {
  for (const std::string flags : {"--optim adafactor", "--adafactor", "--adafactor --optim sgd"}) {
    const Command command = parse_train(flags + " --learning_rate 1 --weight_decay 0.5");
    EXPECT_EQ(optimizer_of(command), "adafactor 1 0.5");
  }
  EXPECT_THAT(
      parse_train("--adafactor --optim adamw --adam_beta1 0.5").notes,
      ElementsAre(HasSubstr("overrides --optim"), HasSubstr("no effect here: --adam_beta1")));
  EXPECT_EQ(parse_train("--adafactor False").trainer.optimizer.rule()->name(), "adamw");
}

TEST(CommandLine, SaysWhenAWarmUpFlagLoses) {
  const Command both = parse_train("--warmup_steps 5 --warmup_ratio 0.5");
  EXPECT_EQ(both.trainer.warmup_ratio, std::nullopt);
  EXPECT_THAT(both.notes, ElementsAre(HasSubstr("overrides --warmup_ratio")));

  const Command constant = parse_train("--lr_scheduler_type constant --warmup_steps 5");
  EXPECT_EQ(constant.trainer.warmup_steps, 0);
  EXPECT_THAT(constant.notes, ElementsAre(HasSubstr("constant_with_warmup")));
  EXPECT_EQ(
      parse_train("--lr_scheduler_type constant_with_warmup --warmup_steps 5").trainer.warmup_steps,
      5);
}

TEST(CommandLine, ListsFlagsWithoutEffectOnOneLine) {
  const Command command = parse_train(
      "--do_train --run_name a --fp16-opt-level O2 --save_strategy steps "
      "--save_strategy no --push_to_hub False --seed 1");
  EXPECT_THAT(command.notes, ElementsAre(HasSubstr("--do_train, --run_name, --fp16_opt_level, "
                                                   "--push_to_hub")));
  EXPECT_EQ(command.trainer.seed, 1);
  EXPECT_THAT(parse("predict --model_name_or_path m --test_file f --fp16 --loss_scale 8").notes,
              ElementsAre(HasSubstr("--loss_scale")));
}

TEST(CommandLine, NamesABadFlag) {
  expect_refusals(parse_train,
                  {{"--learning_rat 1", "--learning_rat. Did you mean --learning_rate?"},
                   {"--epochs 1", "Did you mean --num_train_epochs?"},
                   {"--do_trian", "Did you mean --do_train?"},
                   {"-seed 1", "Did you mean --seed?"},
                   {"--", "unknown flag --"},
                   {"--batches 1", "--batches is a flag of 'mezzo check'"},
                   {"--task_name squad", "a task of GLUE"},
                   {"--output_dir --fp16", "--output_dir needs a value"},
                   {"--output_dir=", "--output_dir needs a value"},
                   {"--seed 1 2", "unexpected '2' after --seed"},
                   {"--fp16 maybe", "--fp16 takes True or False"},
                   {"--fp16 --bf16", "only one of"},
                   {"--lr_scheduler_type step", "--lr_scheduler_type needs"}});
}

TEST(CommandLine, ChecksRanges) {
  for (const std::string flags : {"--learning_rate -1",
                                  "--learning_rate nan",
                                  "--learning_rate inf",
                                  "--learning_rate 1e-5x",
                                  "--adam_beta2 1",
                                  "--adam_epsilon 0",
                                  "--warmup_ratio 1.5",
                                  "--num_train_epochs 0",
                                  "--per_device_train_batch_size 0",
                                  "--per_device_train_batch_size 2.5",
                                  "--max_steps -2",
                                  "--max_steps 99999999999999999999",
                                  "--seed -1",
                                  "--threads 0",
                                  "--logging_steps 0",
                                  "--loss_scale 0",
                                  "--loss_scale auto",
                                  "--max_train_samples 0",
                                  "--num_beams 0",
                                  "--num_beams 1.5",
                                  "--temperature 0",
                                  "--mlm_probability 1.5"}) {
    expect_refusals(parse_train, {{flags, flags.substr(0, flags.find(' ')) + " needs"}});
  }
}

TEST(CommandLine, TheVerbAndItsFlagsChooseADataSetsSplits) {
  const auto splits = [](const std::string& line) {
    const TaskOptions task = parse(line + " --model_name_or_path m").task;
    return std::vector{task.dataset_name, task.train_split_name, task.validation_split_name,
                       task.test_split_name};
  };
  EXPECT_THAT(splits("train --output_dir d --dataset_name a"), ElementsAre("a", "train", "", ""));
  EXPECT_THAT(splits("train --output_dir d --task_name MNLI --do_eval --do_pred"),
              ElementsAre("nyu-mll/glue", "train", "validation_matched", "test_matched"));
  EXPECT_THAT(splits("evaluate --dataset_name a"), ElementsAre("a", "", "validation", ""));
  EXPECT_THAT(splits("predict --dataset_name a --test_split_name b"),
              ElementsAre("a", "", "", "b"));
}

TEST(CommandLine, ReadsTheDevice) {
  EXPECT_EQ(parse_train("--use_cpu False").trainer.device, "");
  for (const char* flags : {"--device cpu", "--use_cpu", "--no_cuda"}) {
    EXPECT_EQ(parse_train(flags).trainer.device, "cpu") << flags;
  }
  EXPECT_EQ(parse_train("--device cuda:3").trainer.device, "cuda:3");
}

TEST(CommandLine, RefusesWhatThisVersionLacks) {
  for (const std::string flags :
       {"--optim lion", "--optim adamw_bnb_8bit", "--ignore_data_skip", "--deepspeed a.json",
        "--ignore_pad_token_for_loss False", "--no_ignore_pad_token_for_loss", "--eval_on_start",
        "--save_safetensors False", "--predict_with_generate False", "--lr_scheduler_type greedy",
        "--null_score_diff_threshold 0.1"}) {
    EXPECT_THAT([&] { parse_train(flags); },
                ThrowsMessage<InputError>(AllOf(HasSubstr(flags.substr(0, flags.find(' '))),
                                                HasSubstr("does not have"))));
  }
  EXPECT_NO_THROW(
      parse_train("--ignore_pad_token_for_loss --save_safetensors True --local_rank -1 "
                  "--predict_with_generate --null_score_diff_threshold 0.00 --do_predict False"));
  expect_refusals(parse_train, {{"--do_predict", "Pass --test_file"},
                                {"--do_eval", "Pass --validation_file"},
                                {"--local_rank 1", "mpirun"},
                                {"--use_cpu --device cuda", "contradict"},
                                {"--model_name_or_path . --model_revision v1", "is a folder"}});
  expect_refusals(parse, {{"predict --output_dir d", "standard output"},
                          {"evaluate --do_train", "run 'mezzo train'"}});
}

TEST(CommandLine, ResumesFromAFolderOrTheLatest) {
  EXPECT_EQ(parse_train("--resume_from_checkpoint d/checkpoint-5").trainer.resume_from_checkpoint,
            "d/checkpoint-5");
  EXPECT_TRUE(parse_train("--resume_from_checkpoint True").resumes_latest);
  EXPECT_FALSE(parse_train("--resume_from_checkpoint False").resumes_latest);
}

TEST(CommandLine, CheckTakesATrainingCommandWithOrWithoutItsFolder) {
  const std::string line = "check --task t --model_name_or_path m --train_file f --optim sgd ";
  EXPECT_EQ(parse(line + "--batches 7").batches, 7);
  EXPECT_TRUE(parse(line + "--output_dir d --save_steps 5 --do_train --json").json);
  EXPECT_EQ(parse("report d").trainer.output_dir, "d");
}

TEST(CommandLine, EachMilestoneFlagSetsItsOption) {
  const Command command = parse_train(
      "--validation_file v --evaluation_strategy steps --eval_steps 2 --save_steps 4 "
      "--save_total_limit 3 --save_only_model --load_best_model_at_end --metric_for_best_model f1 "
      "--greater_is_better False --early_stopping_patience 5");
  const TrainerOptions& o = command.trainer;
  EXPECT_THAT(
      std::tie(o.eval_strategy, o.eval_steps, o.save_strategy, o.save_steps, o.save_total_limit,
               o.save_only_model, o.load_best_model_at_end, o.metric_for_best_model,
               o.greater_is_better, o.early_stopping_patience),
      testing::FieldsAre(Strategy::steps, 2, Strategy::steps, 4, 3, true, true, "f1", false, 5));
  EXPECT_THAT(command.notes, IsEmpty());
}

TEST(CommandLine, RefusesMilestonesThatCannotBeMet) {
  expect_refusals(parse_train,
                  {{"--eval_strategy epoch", "Pass --validation_file"},
                   {"--eval_strategy best", "--eval_strategy needs no, steps or epoch"},
                   {"--load_best_model_at_end", "Pass --eval_strategy"},
                   {"--early_stopping_patience 1", "Pass --eval_strategy"},
                   {"--save_strategy best", "Pass --eval_strategy"},
                   {"--validation_file v --eval_strategy epoch --save_strategy no "
                    "--load_best_model_at_end",
                    "needs checkpoints"}});
}

TEST(CommandLine, FlagsOfAStrategyThatIsOffChangeNothing) {
  EXPECT_THAT(
      parse_train("--save_strategy no --save_total_limit 1 --eval_steps 5 --no_pad_to_max_length")
          .notes,
      testing::ElementsAre(AllOf(HasSubstr("--save_total_limit"), HasSubstr("--eval_steps"),
                                 HasSubstr("--no_pad"))));
  EXPECT_THAT([] { parse_train("--do_train False"); },
              ThrowsMessage<InputError>(HasSubstr("mezzo evaluate")));
}

TEST(CommandLine, NeedsAVerbAndItsFiles) {
  expect_refusals(parse,
                  {{"", "a verb is missing"},
                   {"trian", "Did you mean 'train'?"},
                   {"--fp16 train", "a verb must come before --fp16"},
                   {"report", "takes one word"},
                   {"report --output_dir out", "takes one word"},
                   {"train --json", "a flag of 'mezzo check'"},
                   {"check --model_name_or_path m --train_file f --resume_from_checkpoint True",
                    "does not resume"},
                   {"info now", "unexpected 'now'"},
                   {"train --model_name_or_path m --train_file f", "--output_dir is required"},
                   {"evaluate --model_name_or_path m", "--validation_file is required"},
                   {"predict --model_name_or_path m", "--test_file is required"},
                   {"tokenize", "--model_name_or_path is required"}});
}

TEST(CommandLine, HelpWinsAndListsOnlyTheVerbsFlags) {
  EXPECT_THAT(parse("--help").text, HasSubstr("tokenize"));
  EXPECT_THAT(parse("train --nonsense -h").text, AllOf(HasSubstr("--optim"), HasSubstr("5e-05")));
  EXPECT_THAT(parse("predict --help").text,
              AllOf(HasSubstr("--test_file"), Not(HasSubstr("--optim"))));
}

}  // namespace
}  // namespace mezzo::cli
