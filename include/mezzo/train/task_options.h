#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "mezzo/core/export.h"
#include "mezzo/io/records.h"

namespace MEZZO_PUBLIC mezzo {

/// One of Mezzo's own tasks, on files. Each member is the command's flag of that name, which the
/// manual describes. What is left unset follows the model, and otherwise the default. A setting of
/// another task is an InputError.
struct TaskOptions {
  std::string task{};  ///< Such as "classification". Empty if the model settles it.
  std::string model_name_or_path{};

  /// Without a training file the model must be a trained one. A test file goes with no other.
  std::filesystem::path train_file{};
  std::filesystem::path validation_file{};
  std::filesystem::path test_file{};
  std::optional<int64_t> max_train_samples{};
  std::optional<int64_t> max_eval_samples{};  ///< Of the validation or the test file.

  std::string encoding{};
  std::optional<bool> header{};
  TextColumns columns{};
  std::string class_names{};  ///< Joined by commas, or as a JSON list.
  std::optional<std::string> unlabelled{};
  std::optional<int64_t> max_seq_length{};
  bool new_head = false;
  bool ignore_mismatched_sizes = false;

  // Training with LoRA. Any of these turns it on.
  bool lora = false;
  std::optional<int64_t> lora_r{};
  std::optional<double> lora_alpha{};
  std::optional<double> lora_dropout{};
  std::vector<std::string> lora_target_modules{};

  // classification and ner
  double label_smoothing_factor = 0;
  std::string class_weights{};  ///< "balanced", or `name=weight` joined by commas.

  // classification, regression and multi_label
  std::optional<bool> hierarchical{};
  std::optional<int64_t> max_segments{};
  std::optional<int64_t> max_seg_length{};

  // ner
  std::optional<bool> label_all_tokens{};

  // question_answering
  std::optional<int64_t> doc_stride{};
  std::optional<int64_t> max_answer_length{};
  std::optional<bool> version_2_with_negative{};

  // retrieval
  std::filesystem::path corpus_file{};
  std::optional<std::string> pooling{};
  std::optional<bool> normalize{};
  std::optional<double> temperature{};
  std::optional<std::string> similarity_fn_name{};
  std::optional<std::string> query_prefix{};
  std::optional<std::string> passage_prefix{};
  std::optional<int64_t> train_group_size{};
  std::optional<int64_t> query_max_len{};
  std::optional<int64_t> passage_max_len{};
  std::optional<bool> grad_cache{};
  std::optional<int64_t> gc_q_chunk_size{};
  std::optional<int64_t> gc_p_chunk_size{};

  // seq2seq
  std::optional<std::string> source_lang{};
  std::optional<std::string> target_lang{};
  std::optional<std::string> source_prefix{};
  std::optional<int64_t> max_source_length{};
  std::optional<int64_t> max_target_length{};
  std::optional<int64_t> val_max_target_length{};
  std::optional<int64_t> generation_max_length{};
  std::optional<int64_t> num_beams{};
  std::optional<std::string> generation_config{};

  // mlm
  std::string config_name{};
  std::string tokenizer_name{};
  std::optional<double> mlm_probability{};
  std::optional<bool> line_by_line{};
};

}  // namespace MEZZO_PUBLIC mezzo
