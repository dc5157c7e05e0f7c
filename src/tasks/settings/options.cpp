#include "tasks/settings/options.h"

#include <type_traits>
#include <variant>

#include "base/fail.h"
#include "mezzo/core/log.h"

namespace mezzo::tasks {
namespace {

template <class Number>
void check_range(std::string_view name, Number value, double largest = 1e9) {
  if (value > 0 && static_cast<double>(value) <= largest) return;
  fail("{} needs a number above 0, up to {:g}, not {}", option_name(name), largest, value);
}

void take_setting(const TaskSetting& setting, const TaskOptions& chosen, Options& options) {
  const auto take = [&]<class Value>(Members<Value> members) {
    const std::optional<Value>& value = chosen.*members.chosen;
    if (!value) return;
    if constexpr (std::is_arithmetic_v<Value> && !std::is_same_v<Value, bool>) {
      check_range(setting.name, *value, setting.largest);
    }
    options.settings.*members.settled = *value;
    options.given.insert(setting.name);
  };
  std::visit(take, setting.members);
}

std::optional<LoraChoices> lora_choices(const TaskOptions& chosen) {
  if (!chosen.lora && !chosen.lora_r && !chosen.lora_alpha && !chosen.lora_dropout &&
      chosen.lora_target_modules.empty()) {
    return std::nullopt;
  }
  if (!chosen.config_name.empty() && chosen.config_name != chosen.model_name_or_path) {
    fail("@lora adapts trained weights, and @config_name starts without any. Pass one of the two");
  }
  return LoraChoices{chosen.lora_r, chosen.lora_alpha, chosen.lora_dropout,
                     chosen.lora_target_modules};
}

DatasetChoice dataset_choice(const TaskOptions& chosen) {
  DatasetChoice choice{chosen.dataset_name, chosen.dataset_config_name, chosen.dataset_revision};
  const bool names_splits =
      !(chosen.train_split_name + chosen.validation_split_name + chosen.test_split_name).empty();
  if (choice.name.empty()) {
    if (names_splits || !choice.config.empty() || !choice.revision.empty()) {
      fail("a data set's config, revision or split is named, but @dataset_name is missing");
    }
    return choice;
  }
  const auto want = [&](Split split, const std::string& name, const std::filesystem::path& file) {
    if (!name.empty() && file.empty()) choice.splits[split] = name;
  };
  want(Split::train, names_splits ? chosen.train_split_name : "train", chosen.train_file);
  want(Split::validation, chosen.validation_split_name, chosen.validation_file);
  want(Split::test, chosen.test_split_name, chosen.test_file);
  if (choice.splits.empty())
    fail(
        "@dataset_name {} would not be read, since files are given for all records. Pass one or "
        "the other",
        choice.name);
  return choice;
}

}  // namespace

Options resolve(const TaskOptions& chosen) {
  if (chosen.model_name_or_path.empty() && chosen.config_name.empty()) {
    fail("@model_name_or_path is required");
  }
  for (const std::filesystem::path& file :
       {chosen.train_file, chosen.validation_file, chosen.corpus_file}) {
    if (file == io::kStandardInput)
      fail("only @test_file can be -. For other records on standard input, pass /dev/stdin");
  }
  check_range("max_predict_samples", chosen.max_predict_samples.value_or(1));
  check_range("max_train_samples", chosen.max_train_samples.value_or(1));
  check_range("max_eval_samples", chosen.max_eval_samples.value_or(1));
  Options options{.model = chosen.model_name_or_path,
                  .settings = {.task = chosen.task, .columns = chosen.columns},
                  .train_file = chosen.train_file,
                  .validation_file = chosen.validation_file,
                  .test_file = chosen.test_file,
                  .max_train_samples = chosen.max_train_samples,
                  .max_eval_samples = chosen.max_eval_samples,
                  .max_predict_samples = chosen.max_predict_samples,
                  .dataset = dataset_choice(chosen),
                  .corpus = {chosen.corpus_name,
                             chosen.corpus_config,
                             "",
                             {{Split::train, chosen.corpus_split}}},
                  .encoding = chosen.encoding,
                  .header = chosen.header,
                  .class_names = chosen.class_names,
                  .unlabelled = chosen.unlabelled,
                  .new_head = chosen.new_head,
                  .ignore_mismatched_sizes = chosen.ignore_mismatched_sizes,
                  .corpus_file = chosen.corpus_file,
                  .config_name = chosen.config_name,
                  .tokenizer_name = chosen.tokenizer_name,
                  .lora = lora_choices(chosen),
                  .label_smoothing_factor = chosen.label_smoothing_factor,
                  .class_weights = chosen.class_weights,
                  .do_lower_case = chosen.do_lower_case};
  const size_t splits = input_files(options).size() + options.dataset.splits.size();
  if (splits == 0)
    fail("a task needs a @train_file, @validation_file or @test_file, or a @dataset_name");
  if (splits == 1 && !options.max_predict_samples)
    options.max_predict_samples = options.max_eval_samples;
  if (!chosen.corpus_name.empty() && !chosen.corpus_file.empty())
    fail("pass only one of @corpus_name and @corpus_file");
  take_setting(kMaxSeqLength, chosen, options);
  for (const TaskSetting& setting : kTaskSettings) take_setting(setting, chosen, options);
  const auto note = [&](const char* name, bool is_set) {
    if (is_set) options.given.insert(name);
  };
  note("text_column_name", !chosen.columns.text.empty());
  note("text_pair_column_name", !chosen.columns.text_pair.empty());
  note("label_column_name", !chosen.columns.label.empty());
  note("class_names", !chosen.class_names.empty());
  note("unlabelled", chosen.unlabelled.has_value());
  note("label_smoothing_factor", chosen.label_smoothing_factor != 0);
  note("class_weights", !chosen.class_weights.empty());
  note("new_head", chosen.new_head);
  note("corpus_file", !chosen.corpus_file.empty() || !chosen.corpus_name.empty());
  note("config_name", !chosen.config_name.empty());
  note("tokenizer_name", !chosen.tokenizer_name.empty());
  return options;
}

}  // namespace mezzo::tasks
