#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "io/files/byte_stream.h"
#include "mezzo/train/rows.h"
#include "tasks/settings/settings.h"

namespace mezzo::tasks {

using OptionNames = std::set<std::string>;

struct LoraChoices {
  std::optional<int64_t> r;
  std::optional<double> alpha;
  std::optional<double> dropout;
  std::vector<std::string> target_modules;
};

// Splits of a data set that are yet to be found.
struct DatasetChoice {
  std::string name;
  std::string config;
  std::string revision;
  std::map<Split, std::string> splits;
};

// TaskOptions as a task reads them: with a value for every setting.
struct Options {
  std::string model;  // A folder or a Hub id. Empty only with `config_name`.
  Settings settings;

  // A task reads those that are set. Without a training file the model must be a trained one.
  std::filesystem::path train_file;
  std::filesystem::path validation_file;
  std::filesystem::path test_file;
  std::optional<int64_t> max_train_samples;
  std::optional<int64_t> max_eval_samples;
  std::optional<int64_t> max_predict_samples;

  // find_data turns these into files.
  DatasetChoice dataset;
  DatasetChoice corpus;                                 // Its one split counts as Split::train.
  std::map<std::filesystem::path, DataFile> published;  // By the name that stands for a split.
  std::set<std::filesystem::path> qrels;  // Those of the files that judge BEIR's queries.
  std::filesystem::path queries_file;

  // Not remembered.
  std::string encoding;        // Of the data files, by iconv's name. Empty for UTF-8 or a mark's.
  std::optional<bool> header;  // Whether the first row of each table names its columns.
  std::string class_names;     // Joined by commas, in the order of their numbers.
  std::optional<std::string> unlabelled;
  bool new_head = false;                 // Training replaces the checkpoint's head.
  bool ignore_mismatched_sizes = false;  // It may, if the head has another size.
  bool resuming = false;  // `model` is a checkpoint of a run with these files and options.
  std::filesystem::path corpus_file;
  std::string config_name;
  std::string tokenizer_name;
  std::optional<LoraChoices> lora;
  double label_smoothing_factor = 0;
  std::string class_weights;
  std::optional<bool> do_lower_case;
  int threads = 1;  // That tokenize.

  // Of the options that only some tasks read, those that the user set.
  OptionNames given;
};

// Throws InputError, naming the option, if one is out of range.
Options resolve(const TaskOptions& chosen);

struct InputFile {
  bool is_standard_input() const { return path == io::kStandardInput; }

  Split split;
  std::filesystem::path path;
  std::optional<int64_t> max_samples;
};

// Those that `options` names, the training file first.
inline std::vector<InputFile> input_files(const Options& options) {
  std::vector<InputFile> files{
      {Split::train, options.train_file, options.max_train_samples},
      {Split::validation, options.validation_file, options.max_eval_samples},
      {Split::test, options.test_file, options.max_predict_samples}};
  std::erase_if(files, [](const InputFile& file) { return file.path.empty(); });
  return files;
}

}  // namespace mezzo::tasks
