#include "cli/foreign_flags.h"

#include <algorithm>
#include <array>
#include <string_view>

#include <nlohmann/json.hpp>

#include "base/fail.h"

namespace mezzo::cli {
namespace {

// With any value, these tune or report on machinery that Mezzo does not need.
constexpr auto kWithoutEffect = std::to_array<std::string_view>({
    "--assets_path",
    "--attn_implementation",
    "--batch_eval_metrics",
    "--dataloader_num_workers",
    "--dataloader_persistent_workers",
    "--dataloader_pin_memory",
    "--dataloader_prefetch_factor",
    "--dataset_proc_num",
    "--ddp_backend",
    "--ddp_broadcast_buffers",
    "--ddp_bucket_cap_mb",
    "--ddp_find_unused_parameters",
    "--ddp_static_graph",
    "--disable_tqdm",
    "--enable_jit_checkpoint",
    "--encode_audio",
    "--encode_image",
    "--encode_video",
    "--eval_accumulation_steps",
    "--eval_do_concat_batches",
    "--eval_use_gather_object",
    "--fp16_backend",
    "--fp16_opt_level",
    "--fsdp_config",
    "--gradient_checkpointing_kwargs",
    "--half_precision_backend",
    "--hub_always_push",
    "--hub_model_id",
    "--hub_private_repo",
    "--hub_revision",
    "--hub_strategy",
    "--hub_token",
    "--include_for_metrics",
    "--include_inputs_for_metrics",
    "--include_num_input_tokens_seen",
    "--include_tokens_per_second",
    "--label_names",
    "--length_column_name",
    "--liger_kernel_config",
    "--log_level",
    "--log_level_replica",
    "--log_on_each_node",
    "--logging_nan_inf_filter",
    "--low_cpu_mem_usage",
    "--n_best_size",
    "--num_proc",
    "--overwrite_cache",
    "--pad_to_max_length",
    "--pad_to_multiple_of",
    "--padding_side",
    "--prediction_loss_only",
    "--preprocessing_num_workers",
    "--project",
    "--remove_unused_columns",
    "--restore_callback_states_from_checkpoint",
    "--return_entity_level_metrics",
    "--run_name",
    "--skip_memory_metrics",
    "--tf32",
    "--torch_compile",
    "--torch_compile_backend",
    "--torch_compile_mode",
    "--torch_empty_cache_steps",
    "--trackio_bucket_id",
    "--trackio_space_id",
    "--trackio_static_space_id",
    "--trust_remote_code",
    "--use_cache",
    "--use_fast_tokenizer",
    "--use_liger_kernel",
});

struct Missing {
  std::string_view name;
  std::string_view feature;
  std::string_view neutral;  // The value that does not ask for the feature, if there is one.
};

constexpr auto kMissing = std::to_array<Missing>({
    {"--accelerator_config", "Accelerate, whose settings these are"},
    {"--add_pooler", "a projection that the model lacks", "false"},
    {"--append_eos_token", "special tokens apart from the tokenizer's own", "false"},
    {"--auto_find_batch_size", "a search for the batch size", "false"},
    {"--average_tokens_across_devices", "a loss that weighs processes alike, whatever their labels",
     "true"},
    {"--dataloader_drop_last", "dropping of short batches", "false"},
    {"--dataset_cache_dir", "a cache for data apart from --cache_dir"},
    {"--dataset_number_of_shards", "a share of one file; a pattern picks among several", "1"},
    {"--dataset_shard_index", "a share of one file; a pattern picks among several", "0"},
    {"--debug", "such hooks; 'mezzo check' finds overflow by layer"},
    {"--deepspeed", "DeepSpeed; mpirun starts several processes"},
    {"--dtype", "weights in another type than fp32", "float32"},
    {"--encode_is_query", "that switch; a file's column names tell", "false"},
    {"--encode_output_path", "pickled embeddings; 'mezzo predict' prints JSON Lines"},
    {"--encode_text", "retrieval of anything but text", "true"},
    {"--eval_delay", "a delay before the first evaluation", "0"},
    {"--eval_on_start", "an evaluation before training; 'mezzo evaluate' gives that", "false"},
    {"--forced_bos_token", "a forced first token, which T5 has no use for"},
    {"--fsdp", "sharded weights; mpirun starts several processes", "false"},
    {"--ignore_data_skip", "resuming from the start of an epoch", "false"},
    {"--ignore_pad_token_for_loss", "a loss that counts padding", "true"},
    {"--lora_name_or_path", "an adapter apart from --model_name_or_path, which takes one"},
    {"--neftune_noise_alpha", "noise on the embeddings", "0"},
    {"--negative_passage_no_shuffle", "passages in the file's order", "false"},
    {"--negatives_x_device", "negatives from one process alone", "true"},
    {"--null_score_diff_threshold", "a threshold for giving no answer", "0"},
    {"--optim_args", "an optimizer that takes further arguments"},
    {"--optim_target_modules", "an optimizer for some layers alone"},
    {"--parallelism_config", "a model that is split between devices"},
    {"--positive_passage_no_shuffle", "passages in the file's order", "false"},
    {"--predict_with_generate", "evaluation without generating", "true"},
    {"--push_to_hub", "uploading", "false"},
    {"--save_on_each_node", "a copy of the checkpoints on each machine", "false"},
    {"--save_safetensors", "a format for saving other than safetensors", "true"},
    {"--server_ip", "a remote debugger"},
    {"--server_port", "a remote debugger"},
    {"--train_dir", "a folder of records apart from a pattern in --train_file"},
    {"--train_yaml", "a mix of data sets"},
    {"--untie_encoder", "separate encoders for queries and passages", "false"},
    {"--use_auth_token", "that older name of --token", "true"},
});

bool is_neutral(const Flag& flag, std::string_view neutral) {
  if (flag.values == std::vector<std::string>{""}) return true;
  if (neutral == "true" || neutral == "false") return switch_value(flag) == (neutral == "true");
  if (neutral.empty() || flag.values.size() != 1) return false;
  const auto number = nlohmann::json::parse(neutral, nullptr, false);
  return number.is_number() ? number == nlohmann::json::parse(flag.values[0], nullptr, false)
                            : flag.values[0] == neutral;
}

// Of Accelerate's settings, only this changes a result. A file of them cannot be seen into.
bool keeps_batches_whole(const Flag& flag) {
  const auto settings =
      nlohmann::json::parse(flag.values.empty() ? "" : flag.values[0], nullptr, false);
  return settings.is_object() &&
         (!settings.contains("split_batches") || settings["split_batches"] == false);
}

// Transformers spells --x False as --no_x.
Flag without_negation(const Flag& flag) {
  if (!flag.name.starts_with("--no_") || !flag.values.empty()) return flag;
  return {"--" + flag.name.substr(5), {"False"}};
}

}  // namespace

bool is_harmless(const Flag& flag) {
  if (flag.name == "--accelerator_config" && keeps_batches_whole(flag)) return true;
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
  names.emplace_back("--local_rank");
  return names;
}

}  // namespace mezzo::cli
