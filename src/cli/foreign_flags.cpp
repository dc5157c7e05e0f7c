#include "cli/foreign_flags.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "core/fail.h"
#include "core/letter_case.h"

namespace mezzo::cli {
namespace {

// These tune or report on machinery that Mezzo does not need.
constexpr auto kWithoutEffect = std::to_array<std::string_view>({
    "--attn_implementation",
    "--bf16_full_eval",
    "--cache_dir",
    "--dataloader_num_workers",
    "--dataloader_pin_memory",
    "--ddp_find_unused_parameters",
    "--disable_tqdm",
    "--do_eval",
    "--do_predict",
    "--do_train",
    "--eval_accumulation_steps",
    "--fp16_backend",
    "--fp16_full_eval",
    "--fp16_opt_level",
    "--full_determinism",
    "--gradient_checkpointing_kwargs",
    "--group_by_length",
    "--half_precision_backend",
    "--ignore_mismatched_sizes",
    "--ignore_pad_token_for_loss",
    "--local_rank",
    "--log_level",
    "--logging_dir",
    "--logging_first_step",
    "--logging_strategy",
    "--overwrite_cache",
    "--pad_to_max_length",
    "--predict_with_generate",
    "--preprocessing_num_workers",
    "--remove_unused_columns",
    "--report_to",
    "--return_entity_level_metrics",
    "--run_name",
    "--save_safetensors",
    "--skip_memory_metrics",
    "--tf32",
    "--torch_compile",
    "--trust_remote_code",
    "--use_fast_tokenizer",
});

struct Missing {
  std::string_view name;
  std::string_view feature;
  std::string_view neutral;  // The value that does not ask for the feature, if there is one.
};

constexpr auto kMissing = std::to_array<Missing>({
    {"--label_smoothing_factor", "label smoothing", "0"},
    {"--dataloader_drop_last", "dropping of short batches", "false"},
    {"--data_seed", "a seed for the data apart from --seed"},
    {"--ignore_data_skip", "resuming from the start of an epoch", "false"},
    {"--push_to_hub", "uploading", "false"},
});

constexpr auto kDataSets =
    std::to_array<std::string_view>({"--dataset_name", "--dataset_config_name", "--task_name"});

bool is_neutral(const Flag& flag, std::string_view neutral) {
  if (neutral.empty() || flag.values.size() != 1) return false;
  const std::string& value = flag.values.front();
  if (neutral == "false") return parse_boolean(value) == false;
  return ascii_lower(value) == neutral || (neutral == "0" && value == "0.0");
}

}  // namespace

bool is_harmless(const Flag& flag) {
  if (std::ranges::find(kDataSets, flag.name) != kDataSets.end()) {
    fail(
        "{}: Mezzo reads local files, not named data sets. Save the data as CSV, TSV or JSON Lines "
        "and pass --train_file and --validation_file, with --task",
        flag.name);
  }
  for (const Missing& missing : kMissing) {
    if (missing.name != flag.name) continue;
    if (is_neutral(flag, missing.neutral)) return true;
    fail("{}: this version of Mezzo does not have {}. Leave the flag out", flag.name,
         missing.feature);
  }
  // Transformers spells the opposite of --x as --no_x.
  const std::string opposite = flag.name.starts_with("--no_") ? "--" + flag.name.substr(5) : "";
  return std::ranges::any_of(
      kWithoutEffect, [&](std::string_view name) { return name == flag.name || name == opposite; });
}

std::vector<std::string> foreign_flag_names() {
  std::vector<std::string> names(kWithoutEffect.begin(), kWithoutEffect.end());
  for (const Missing& missing : kMissing) names.emplace_back(missing.name);
  return names;
}

}  // namespace mezzo::cli
