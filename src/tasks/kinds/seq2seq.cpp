// A text written for each source text: translation, simplification, summaries.

#include "mezzo/models/seq2seq.h"

#include <algorithm>
#include <format>
#include <iterator>
#include <map>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "io/strings/string_utils.h"
#include "mezzo/core/log.h"
#include "mezzo/io/records.h"
#include "mezzo/io/tokenizer.h"
#include "mezzo/metrics/generation.h"
#include "mezzo/models/config.h"
#include "tasks/file_task.h"
#include "tasks/input/record_files.h"
#include "tasks/registry.h"
#include "tasks/settings/model_fit.h"
#include "tasks/settings/settings_file.h"

namespace mezzo::tasks {
namespace {

struct ParallelTexts {
  std::filesystem::path path;
  Records<Translation> records;   // Those that the run uses.
  std::vector<Encoding> sources;  // With the prefix.
  std::vector<Encoding> targets;  // The first reference of each. Empty for prediction.
};

using ParallelFiles = std::map<Split, ParallelTexts>;

// The general options name the two fields and the source's length as well.
Options with_general_options(Options options) {
  Settings& settings = options.settings;
  if (!settings.columns.text.empty() && options.given.insert("source_lang").second) {
    settings.source_lang = settings.columns.text;
  }
  if (!settings.columns.label.empty() && options.given.insert("target_lang").second) {
    settings.target_lang = settings.columns.label;
  }
  if (options.given.contains("max_seq_length") && !options.resuming &&
      options.given.insert("max_source_length").second) {
    settings.max_source_length = settings.max_seq_length;
  }
  settings.columns = {};
  settings.max_seq_length = 0;
  return options;
}

ParallelFiles read_parallel_files(const Options& options) {
  // An option binds every file. What a trained folder remembers serves the files that have it.
  const TextColumns like{.text = options.settings.source_lang,
                         .label = options.settings.target_lang};
  const TextColumns chosen{.text = options.given.contains("source_lang") ? like.text : "",
                           .label = options.given.contains("target_lang") ? like.label : ""};
  ParallelFiles files;
  for (const InputFile& input : input_files(options)) {
    Records<Translation> records =
        read_translations(data_file(options, input.path), chosen, labels_for(input.split), like);
    records.rows.resize(used_rows(input, std::ssize(records.rows)));
    files[input.split] = {.path = input.path, .records = std::move(records)};
  }
  return files;
}

Settings settle_lengths(const Options& options) {
  Settings settings = options.settings;
  // An option wins over what the folder remembers.
  if (options.given.contains("max_target_length") &&
      !options.given.contains("val_max_target_length")) {
    settings.val_max_target_length = 0;
  }
  const auto check = [](std::string_view option, int64_t length) {
    if (length == 1)
      fail("{} must be 2 or more, since the end token takes one place", option_name(option));
  };
  check("max_source_length", settings.max_source_length);
  check("max_target_length", settings.max_target_length);
  check("val_max_target_length", settings.val_max_target_length);
  if (settings.generation_max_length == 1) {
    fail("@generation_max_length must be 2 or more, since the start token takes one place");
  }
  return settings;
}

class TextToText final : public FileTask {
 public:
  explicit TextToText(const Options& options)
      : FileTask(options),
        settings_(settle_lengths(options)),
        files_(read_parallel_files(options)),
        tokenizer_(Tokenizer::from_pretrained(options.model)),
        model_(Seq2Seq::from_pretrained(options.model, settings_.generation_config)) {
    check_vocabulary(options.model, tokenizer_.vocab_size(), model_->vocab_size());
    const std::optional<Settings> earlier = load_own_settings(options);
    if (!earlier && !options.given.contains("max_source_length")) {
      settings_.max_source_length =
          tokenizer_.model_max_length().value_or(settings_.max_source_length);
    }
    settle_generation(options, earlier && earlier->overrules_generation_config);
    for (auto& [split, file] : files_) encode(split, file);
  }

  torch::nn::Module& model() override { return *model_; }
  int64_t records(Split split) const override { return std::ssize(files_.at(split).sources); }

  int64_t truncated() const override {
    const ParallelTexts& file = files_.at(Split::train);
    int64_t count = 0;
    for (size_t row = 0; row < file.records.rows.size(); ++row) {
      if (file.sources[row].truncated || file.targets[row].truncated) ++count;
    }
    return count;
  }

  int64_t length(int64_t row) const override {
    const ParallelTexts& file = files_.at(Split::train);
    return std::ssize(file.sources[row].ids) + std::ssize(file.targets[row].ids);
  }

  int64_t backward(Rows rows, const TrainingContext& training) override {
    const ParallelTexts& file = files_.at(Split::train);
    const Batch sources = Batch::pack(pick(file.sources, rows));
    const Batch targets = Batch::pack(pick(file.targets, rows));
    training.amp.backward([&] { return model_->loss(sources, targets); }, training.micro_batch);
    return sources.packing.tokens() + targets.packing.tokens();
  }

  Metrics evaluate(EvaluationPass& pass) override {
    const ParallelTexts& file = files_.at(Split::validation);
    double loss_sum = 0;
    double tokens = 0;
    std::vector<std::string> written;
    pass.each_batch("records", size(Split::validation), [&](Rows rows) {
      const Batch sources = Batch::pack(pick(file.sources, rows));
      const Loss loss = model_->loss(sources, Batch::pack(pick(file.targets, rows)));
      loss_sum += require_finite(loss.sum).item<double>();
      tokens += static_cast<double>(loss.count);

      std::ranges::move(write(sources), std::back_inserter(written));
    });
    pass.processes().add_up(loss_sum, tokens);
    written = pass.processes().gather(std::move(written));

    std::vector<std::string> originals;
    std::vector<std::vector<std::string>> references;
    for (const Translation& record : std::span(file.records.rows).first(written.size())) {
      originals.push_back(record.source);
      references.push_back(record.targets);
    }
    return {{"loss", loss_sum / tokens},
            {"bleu", metrics::bleu(written, references)},
            {"sari", metrics::sari(originals, written, references)},
            {"easse_sari", metrics::easse_sari(originals, written, references)}};
  }

  std::vector<std::string> predictions(Rows rows) override {
    std::vector<std::string> lines = write(Batch::pack(pick(files_.at(Split::test).sources, rows)));
    for (std::string& line : lines) line = nlohmann::json{{"text", line}}.dump();
    return lines;
  }

  void save(const std::filesystem::path& folder) override {
    model_->save_pretrained(folder);
    tokenizer_.save_pretrained(folder, settings_.max_source_length);
    OptionNames remembered = seq2seq().options;
    remembered.erase("generation_config");  // The model has saved what that file held.
    save_settings(folder, settings_, remembered);
  }

 private:
  int64_t target_limit(Split split) const {
    const bool has_own = split != Split::train && settings_.val_max_target_length > 0;
    return has_own ? settings_.val_max_target_length : settings_.max_target_length;
  }

  // An option comes first, then what the model states, then the target's length and one beam.
  void settle_generation(const Options& options, bool overrules_model) {
    const auto given = [&](const char* option) { return options.given.contains(option); };
    GenerationOptions stated;
    if (!overrules_model || given("generation_config")) stated = model_->generation_defaults();
    if (!given("num_beams")) settings_.num_beams = stated.num_beams.value_or(settings_.num_beams);

    // Like Transformers' max_length, it counts the token that the decoder starts from.
    int64_t& length = settings_.generation_max_length;
    if (!given("generation_max_length")) {
      if (stated.max_new_tokens) length = *stated.max_new_tokens + 1;
      const bool has_new_target = given("val_max_target_length") || given("max_target_length");
      if (length == 0 || (has_new_target && !options.resuming)) length = target_limit(Split::test);
    }
    model_->set_generation_defaults(
        {.max_new_tokens = length - 1, .num_beams = settings_.num_beams});
  }

  void encode(Split split, ParallelTexts& file) {
    for (const Translation& record : file.records.rows) {
      file.sources.push_back(
          tokenizer_.encode(settings_.source_prefix + record.source, settings_.max_source_length));
      if (split == Split::test) continue;
      file.targets.push_back(tokenizer_.encode(record.targets.front(), target_limit(split)));
    }

    std::string line = std::format("{}: {} records, {} sources truncated to {} tokens",
                                   file.path.string(), file.records.rows.size(),
                                   std::ranges::count_if(file.sources, &Encoding::truncated),
                                   settings_.max_source_length);
    if (split != Split::test) {
      line += std::format(" and {} targets to {}",
                          std::ranges::count_if(file.targets, &Encoding::truncated),
                          target_limit(split));
    }
    const auto has_several = [](const Translation& record) { return record.targets.size() > 1; };
    if (std::ranges::any_of(file.records.rows, has_several)) {
      line += "; the loss uses a record's first reference";
    }
    const TextColumns& columns = file.records.columns;
    line += describe_columns({{"source", columns.text}, {"target", columns.label}},
                             file.records.unread);
    log(LogLevel::info, line);
    notes_.add_translations(split, file.path, file.records, file.sources, file.targets, tokenizer_);
  }

  std::vector<std::string> write(const Batch& sources) {
    std::vector<std::string> texts;
    for (const std::vector<int32_t>& ids : model_->generate(sources)) {
      texts.emplace_back(trim(tokenizer_.decode(ids)));
    }
    return texts;
  }

  Settings settings_;
  ParallelFiles files_;  // Read before the model is fetched.
  Tokenizer tokenizer_;
  std::shared_ptr<Seq2Seq> model_;
};

std::unique_ptr<FileTask> make_seq2seq(const Options& options,
                                       const std::optional<Settings>& /*trained*/) {
  return std::make_unique<TextToText>(with_general_options(options));
}

bool is_generator(const Config& config) {
  const std::string name = config.architecture();
  return name.ends_with("ForConditionalGeneration") || name.ends_with("WithLMHeadModel");
}

}  // namespace

TaskKind seq2seq() {
  return {.name = "seq2seq",
          .options = {"max_seq_length", "text_column_name", "label_column_name", "source_lang",
                      "target_lang", "source_prefix", "max_source_length", "max_target_length",
                      "val_max_target_length", "generation_max_length", "num_beams",
                      "generation_config"},
          .make = make_seq2seq,
          .recognises = is_generator};
}

}  // namespace mezzo::tasks
