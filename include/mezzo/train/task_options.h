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

  /// Without training records the model must be a trained one. Each may be a pattern.
  std::filesystem::path train_file{};
  std::filesystem::path validation_file{};
  std::filesystem::path test_file{};
  std::optional<int64_t> max_train_samples{};
  std::optional<int64_t> max_eval_samples{};  ///< Also of a test file that is the only one.
  std::optional<int64_t> max_predict_samples{};

  /// A Hub id or a folder. It stands in for each file that is not set and whose split is named. If
  /// no split is, that is "train".
  std::string dataset_name{};
  std::string dataset_config_name{};
  std::string dataset_revision{};
  std::string train_split_name{};
  std::string validation_split_name{};
  std::string test_split_name{};

  std::string encoding{};
  std::optional<bool> header{};
  TextColumns columns{};
  std::string class_names{};  ///< Joined by commas, or as a JSON list.
  std::optional<std::string> unlabelled{};
  std::optional<int64_t> max_seq_length{};
  std::optional<bool> do_lower_case{};  ///< The tokenizer must agree.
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
  std::string corpus_name{};  ///< A data set, in place of that file.
  std::string corpus_config{};
  std::string corpus_split = "train";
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
