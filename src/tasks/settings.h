#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "mezzo/io/records.h"

namespace mezzo::tasks {

// What a trained folder remembers, and flags override.
struct Settings {
  std::string task;

  // A job settles these against its model and its files. 0 or empty means unset.
  int64_t max_seq_length = 0;
  TextColumns columns;
  // By class: its number in the training file. Empty if that named them.
  std::vector<int64_t> class_numbers;

  // The rest belong to one job or a few, and kTaskSettings describes them.
  bool hierarchical = false;
  int64_t max_segments = 64;
  int64_t max_seg_length = 128;

  bool label_all_tokens = false;

  std::string pooling = "cls";
  bool normalize = false;
  double temperature = 1;
  std::string similarity_fn_name;  // Empty follows the model.
  std::string query_prefix;
  std::string passage_prefix;
  int64_t train_group_size = 8;
  int64_t query_max_len = 32;
  int64_t passage_max_len = 128;
  bool grad_cache = false;
  int64_t gc_q_chunk_size = 4;
  int64_t gc_p_chunk_size = 32;

  std::string source_lang;  // These two are empty for the usual names.
  std::string target_lang;
  std::string source_prefix;
  int64_t max_source_length = 1024;
  int64_t max_target_length = 128;
  int64_t val_max_target_length = 0;  // 0 means max_target_length.
  int64_t generation_max_length = 0;  // 0 follows the model, or else the target's length.
  int64_t num_beams = 1;
  std::string generation_config;
  // For the length and the beams, in a folder of the first release.
  bool overrules_generation_config = false;

  double mlm_probability = 0.15;
  bool line_by_line = false;
};

struct TaskSetting {
  const char* flag;
  std::variant<bool Settings::*, int64_t Settings::*, double Settings::*, std::string Settings::*>
      member;
  const char* help;
  double largest = 1e9;  // A number lies above 0, and up to this.

  // Its name in mezzo.json.
  std::string key() const { return std::string(std::string_view(flag).substr(2)); }
};

// The command line and mezzo.json both follow this list.
constexpr auto kTaskSettings = std::to_array<TaskSetting>({
    {"--hierarchical", &Settings::hierarchical, "A text is a list of paragraphs"},
    {"--max_segments", &Settings::max_segments, "hierarchical: paragraphs in a document"},
    {"--max_seg_length", &Settings::max_seg_length, "hierarchical: tokens in a paragraph"},
    {"--label_all_tokens", &Settings::label_all_tokens, "ner: train on every piece of a word"},
    {"--pooling", &Settings::pooling, "retrieval: cls or mean; a model's own comes first"},
    {"--normalize", &Settings::normalize, "retrieval: give embeddings length 1"},
    {"--temperature", &Settings::temperature, "retrieval: divides the scores; 0.05 for cosines"},
    {"--similarity_fn_name", &Settings::similarity_fn_name, "retrieval: dot or cosine"},
    {"--query_prefix", &Settings::query_prefix, "retrieval: goes before every query"},
    {"--passage_prefix", &Settings::passage_prefix, "retrieval: goes before every passage"},
    {"--train_group_size", &Settings::train_group_size, "retrieval: passages for each query"},
    {"--query_max_len", &Settings::query_max_len, "retrieval: tokens in a query"},
    {"--passage_max_len", &Settings::passage_max_len, "retrieval: tokens in a passage"},
    {"--grad_cache", &Settings::grad_cache, "retrieval: backpropagate a batch in chunks"},
    {"--gc_q_chunk_size", &Settings::gc_q_chunk_size, "retrieval: queries in such a chunk"},
    {"--gc_p_chunk_size", &Settings::gc_p_chunk_size, "retrieval: passages in such a chunk"},
    {"--source_lang", &Settings::source_lang, "seq2seq: the source's field, if not source"},
    {"--target_lang", &Settings::target_lang, "seq2seq: the target's field, if not target"},
    {"--source_prefix", &Settings::source_prefix, "seq2seq: goes before every source"},
    {"--max_source_length", &Settings::max_source_length, "seq2seq: tokens in a source"},
    {"--max_target_length", &Settings::max_target_length, "seq2seq: tokens in a target"},
    {"--val_max_target_length", &Settings::val_max_target_length,
     "seq2seq: the same outside training, if it differs"},
    {"--generation_max_length", &Settings::generation_max_length,
     "seq2seq: tokens in a written text, with the start token"},
    {"--num_beams", &Settings::num_beams, "seq2seq: 1 is greedy", 1024},
    {"--generation_config", &Settings::generation_config,
     "seq2seq: a file to use for the model's generation_config.json"},
    {"--mlm_probability", &Settings::mlm_probability, "mlm: the share of tokens to predict", 1},
    {"--line_by_line", &Settings::line_by_line, "mlm: each line is a sequence of its own"},
});

}  // namespace mezzo::tasks
