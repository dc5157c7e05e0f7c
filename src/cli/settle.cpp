#include "cli/settle.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <filesystem>
#include <format>
#include <string>
#include <string_view>
#include <system_error>

#include "base/fail.h"
#include "base/join.h"
#include "cli/settle_data.h"

namespace mezzo::cli {
namespace {

// The others of Transformers keep their moments in fewer bits.
constexpr auto kPlainAdamW = std::to_array<std::string_view>(
    {"adamw", "adamw_apex_fused", "adamw_hf", "adamw_torch", "adamw_torch_fused",
     "adamw_torch_npu_fused", "adamw_torch_xla"});

void settle_optimizer(const FlagSet& flags, Draft& draft) {
  Command& command = draft.command;
  if (draft.adafactor && flags.given("--optim") && draft.optimizer != "adafactor") {
    command.notes.emplace_back("--adafactor overrides --optim");
  }
  const std::string name = draft.adafactor ? "adafactor" : draft.optimizer;
  const AdamW& adamw = draft.adamw;
  if (std::ranges::count(kPlainAdamW, name) > 0) {
    if (name != "adamw") {
      command.notes.push_back(std::format("--optim {} is Mezzo's own fp32 AdamW here", name));
    }
    command.trainer.optimizer = adamw;
    return;
  }
  if (name == "lamb") {
    const double eps = flags.given("--adam_epsilon") ? adamw.eps : LAMB().eps;
    command.trainer.optimizer = LAMB{adamw.lr, adamw.beta1, adamw.beta2, eps, adamw.weight_decay};
    return;
  }
  if (name == "adafactor") {
    command.trainer.optimizer = Adafactor{.lr = adamw.lr, .weight_decay = adamw.weight_decay};
  } else if (name == "sgd") {
    command.trainer.optimizer = SGD{.lr = adamw.lr, .weight_decay = adamw.weight_decay};
  } else {
    fail(
        "--optim {}: this version of Mezzo does not have that optimizer. Pass adamw, adafactor, "
        "lamb or sgd",
        name);
  }
  for (const char* flag : {"--adam_beta1", "--adam_beta2", "--adam_epsilon"}) {
    if (flags.given(flag)) draft.without_effect.emplace_back(flag);
  }
}

void settle_schedule(Draft& draft) {
  const std::string& scheduler = draft.scheduler;
  Command& command = draft.command;
  TrainerOptions& options = command.trainer;
  if (scheduler == "greedy") {
    fail(
        "--lr_scheduler_type greedy: this version of Mezzo does not have that schedule. The "
        "nearest is reduce_lr_on_plateau");
  }
  options.lr_scheduler_type =
      scheduler == "constant_with_warmup" ? Decay::constant : decay_named(scheduler);
  learning_rate_factor({options.lr_scheduler_type, 0, 1, options.lr_scheduler_kwargs}, 0,
                       draft.adamw.lr);
  const bool has_ratio = options.warmup_ratio.value_or(0) > 0;
  if ((scheduler == "constant" || scheduler == "reduce_lr_on_plateau") &&
      (options.warmup_steps > 0 || has_ratio)) {
    command.notes.push_back(std::format(
        "the {} schedule has no warm-up, as in Transformers; constant_with_warmup has", scheduler));
    options.warmup_steps = 0;
    options.warmup_ratio.reset();
  } else if (options.warmup_steps > 0) {
    if (has_ratio) command.notes.emplace_back("--warmup_steps overrides --warmup_ratio");
    options.warmup_ratio.reset();
  }
}

void settle_milestones(const FlagSet& flags, Draft& draft) {
  const TrainerOptions& options = draft.command.trainer;
  options.validate();
  const auto note_unless = [&](bool used, const char* flag) {
    if (!used && flags.given(flag)) draft.without_effect.emplace_back(flag);
  };
  note_unless(options.eval_strategy == Strategy::steps, "--eval_steps");
  note_unless(draft.command.trainer.logging_strategy == Strategy::steps ||
                  (options.eval_strategy == Strategy::steps && options.eval_steps == 0),
              "--logging_steps");
  note_unless(options.save_strategy == Strategy::steps, "--save_steps");
  note_unless(options.save_strategy != Strategy::no, "--save_total_limit");
  note_unless(options.follows_a_metric(), "--metric_for_best_model");
  note_unless(options.follows_a_metric(), "--greater_is_better");
}

void settle_reporting(Draft& draft) {
  TrainerOptions& options = draft.command.trainer;
  if (draft.tensorboard == false && !options.logging_dir.empty()) {
    draft.without_effect.emplace_back("--logging_dir");
    options.logging_dir.clear();
  }
  if (draft.tensorboard == true && options.logging_dir.empty()) {
    const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
    options.logging_dir = options.output_dir / "runs" / std::format("{:%F_%H-%M-%S}", now);
  }
}

void settle_run(Draft& draft) {
  TrainerOptions& run = draft.command.trainer;
  if (draft.use_cpu) {
    if (!run.device.empty() && run.device != "cpu") {
      fail("--use_cpu and --no_cuda contradict --device cuda. Pass only one");
    }
    run.device = "cpu";
  }
  if (run.eval_precision && !draft.command.takes_training_flags()) {
    run.precision = run.eval_precision;
  }
}

void check_revision(const Command& command) {
  const std::string& revision = command.hub.revision;
  std::error_code ignored;
  if (revision.empty() || revision == "main") return;
  if (std::filesystem::is_directory(command.task.model_name_or_path, ignored)) {
    fail("--model_revision {}: {} is a folder, and only a Hub model has revisions", revision,
         command.task.model_name_or_path);
  }
}

}  // namespace

Command settle(const FlagSet& flags, Draft draft, Problems& problems) {
  Command& command = draft.command;
  if (command.takes_training_flags()) {
    if (command.task.model_name_or_path.empty() && command.task.config_name.empty()) {
      problems.attempt([&] { flags.refuse_without("--model_name_or_path"); });
    }
    problems.attempt([&] { settle_optimizer(flags, draft); });
    problems.attempt([&] { settle_schedule(draft); });
    problems.attempt([&] { settle_milestones(flags, draft); });
    settle_reporting(draft);
  }
  if (flags.knows("--dataset_name")) settle_data(flags, draft, problems);
  problems.attempt([&] { settle_run(draft); });
  problems.attempt([&] { check_revision(command); });
  if (command.verb == Verb::check &&
      (command.resumes_latest || !command.trainer.resume_from_checkpoint.empty())) {
    problems.attempt([] {
      fail("'mezzo check' does not resume. To check a checkpoint, pass it as --model_name_or_path");
    });
  }
  problems.throw_if_any();

  if (!draft.without_effect.empty()) {
    command.notes.push_back("accepted, but with no effect here: " + join(draft.without_effect));
  }
  return command;
}

}  // namespace mezzo::cli
