#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "mezzo/train/task_options.h"

namespace mezzo::tasks {

// What a trained folder remembers, and options override.
struct Settings {
  std::string task;

  // A task settles these against its model and its files. 0 or empty means unset.
  int64_t max_seq_length = 0;
  TextColumns columns;
  // By class: its number in the training file. Empty if that named them.
  std::vector<int64_t> class_numbers;

  // The rest belong to one task or a few, and kTaskSettings describes them.
  bool hierarchical = false;
  int64_t max_segments = 64;
  int64_t max_seg_length = 128;

  bool label_all_tokens = false;

  int64_t doc_stride = 128;
  int64_t max_answer_length = 30;
  bool version_2_with_negative = false;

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

template <class Value>
struct Members {
  std::optional<Value> TaskOptions::* chosen;
  Value Settings::* settled;
};

template <class Value>
Members(std::optional<Value> TaskOptions::*, Value Settings::*) -> Members<Value>;

struct TaskSetting {
  const char* name;  // Also its key in mezzo.json.
  std::variant<Members<bool>, Members<int64_t>, Members<double>, Members<std::string>> members;
  double largest = 1e9;  // A number lies above 0, and up to this.

  // Calls `use` with the pointer to its member of Settings.
  auto visit(const auto& use) const {
    return std::visit([&](auto both) { return use(both.settled); }, members);
  }
};

constexpr TaskSetting kMaxSeqLength{
    "max_seq_length", Members{&TaskOptions::max_seq_length, &Settings::max_seq_length}};

#define MEZZO_SETTING(name)             \
  #name, Members {                      \
    &TaskOptions::name, &Settings::name \
  }

// TaskOptions, mezzo.json and a run's recipe all follow this list.
constexpr auto kTaskSettings = std::to_array<TaskSetting>({
    {MEZZO_SETTING(hierarchical)},
    {MEZZO_SETTING(max_segments)},
    {MEZZO_SETTING(max_seg_length)},
    {MEZZO_SETTING(label_all_tokens)},
    {MEZZO_SETTING(doc_stride)},
    {MEZZO_SETTING(max_answer_length)},
    {MEZZO_SETTING(version_2_with_negative)},
    {MEZZO_SETTING(pooling)},
    {MEZZO_SETTING(normalize)},
    {MEZZO_SETTING(temperature)},
    {MEZZO_SETTING(similarity_fn_name)},
    {MEZZO_SETTING(query_prefix)},
    {MEZZO_SETTING(passage_prefix)},
    {MEZZO_SETTING(train_group_size)},
    {MEZZO_SETTING(query_max_len)},
    {MEZZO_SETTING(passage_max_len)},
    {MEZZO_SETTING(grad_cache)},
    {MEZZO_SETTING(gc_q_chunk_size)},
    {MEZZO_SETTING(gc_p_chunk_size)},
    {MEZZO_SETTING(source_lang)},
    {MEZZO_SETTING(target_lang)},
    {MEZZO_SETTING(source_prefix)},
    {MEZZO_SETTING(max_source_length)},
    {MEZZO_SETTING(max_target_length)},
    {MEZZO_SETTING(val_max_target_length)},
    {MEZZO_SETTING(generation_max_length)},
    {MEZZO_SETTING(num_beams), 1024},
    {MEZZO_SETTING(generation_config)},
    {MEZZO_SETTING(mlm_probability), 1},
    {MEZZO_SETTING(line_by_line)},
});

#undef MEZZO_SETTING

}  // namespace mezzo::tasks
