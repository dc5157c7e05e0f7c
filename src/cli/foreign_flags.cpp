#include "cli/foreign_flags.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>

#include "base/fail.h"

namespace mezzo::cli {
namespace {

// With any value, these tune or report on machinery that Mezzo does not need.
constexpr auto kWithoutEffect = std::to_array<std::string_view>({
    "--attn_implementation",
    "--dataloader_num_workers",
    "--dataloader_pin_memory",
    "--ddp_find_unused_parameters",
    "--disable_tqdm",
    "--eval_accumulation_steps",
    "--fp16_backend",
    "--fp16_opt_level",
    "--gradient_checkpointing_kwargs",
    "--half_precision_backend",
    "--log_level",
    "--overwrite_cache",
    "--pad_to_max_length",
    "--preprocessing_num_workers",
    "--remove_unused_columns",
    "--return_entity_level_metrics",
    "--run_name",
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
    {"--dataloader_drop_last", "dropping of short batches", "false"},
    {"--do_lower_case", "lower-casing apart from what the model's own files say"},
    {"--ignore_data_skip", "resuming from the start of an epoch", "false"},
    {"--ignore_pad_token_for_loss", "a loss that counts padding", "true"},
    {"--logging_dir", "a folder for logs apart from --output_dir"},
    {"--null_score_diff_threshold", "a threshold for giving no answer", "0"},
    {"--predict_with_generate", "evaluation without generating", "true"},
    {"--push_to_hub", "uploading", "false"},
    {"--save_safetensors", "a format for saving other than safetensors", "true"},
});

constexpr auto kDataSets =
    std::to_array<std::string_view>({"--dataset_name", "--dataset_config_name", "--task_name"});

bool is_neutral(const Flag& flag, std::string_view neutral) {
  if (neutral == "true" || neutral == "false") return switch_value(flag) == (neutral == "true");
  if (neutral.empty() || flag.values.size() != 1) return false;
  char* end = nullptr;
  return std::strtod(flag.values[0].c_str(), &end) == 0 && *end == '\0';
}

// Transformers spells --x False as --no_x.
Flag without_negation(const Flag& flag) {
  if (!flag.name.starts_with("--no_") || !flag.values.empty()) return flag;
  return {"--" + flag.name.substr(5), {"False"}};
}

}  // namespace

bool is_harmless(const Flag& flag) {
  if (std::ranges::count(kDataSets, flag.name) > 0) {
    fail(
        "{}: Mezzo reads local files, not named data sets. Save the data as CSV, TSV or JSON Lines "
        "and pass --train_file and --validation_file, with --task",
        flag.name);
  }
  if (flag.name == "--report_to") {
    if (std::ranges::count(flag.values, "tensorboard") == 0) return true;
    fail(
        "--report_to tensorboard: this version of Mezzo does not have event files. Leave the flag "
        "out, and see report.html and metrics.jsonl in --output_dir");
  }
  if (flag.name == "--local_rank") {
    if (flag.values == std::vector<std::string>{"-1"} || is_neutral(flag, "0")) return true;
    fail(
        "--local_rank: Mezzo takes its rank from MPI. Start it with mpirun, or pass --device "
        "cuda:N");
  }
  const Flag plain = without_negation(flag);
  for (const Missing& missing : kMissing) {
    if (missing.name != plain.name) continue;
    if (is_neutral(plain, missing.neutral)) return true;
    fail("{}: this version of Mezzo does not have {}. Leave the flag out", flag.name,
         missing.feature);
  }
  return std::ranges::count(kWithoutEffect, plain.name) > 0;
}

std::vector<std::string> foreign_flag_names() {
  std::vector<std::string> names(kWithoutEffect.begin(), kWithoutEffect.end());
  for (const Missing& missing : kMissing) names.emplace_back(missing.name);
  names.insert(names.end(), {"--local_rank", "--report_to"});
  return names;
}

}  // namespace mezzo::cli
