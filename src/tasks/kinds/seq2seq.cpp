// A text written for each source text: translation, simplification, summaries.

#include "mezzo/models/seq2seq.h"

#include <algorithm>
#include <format>
#include <iterator>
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
#include "tasks/registry.h"
#include "tasks/settings/model_fit.h"
#include "tasks/settings/settings_file.h"

namespace mezzo::tasks {
namespace {

struct EncodedPair {
  Encoding source;  // With the prefix.
  Encoding target;  // The first reference. Empty for prediction.
};

using EncodedPairs = EncodedFile<Translation, EncodedPair>;

constexpr size_t kCutSources = Tally::kOwn;
constexpr size_t kCutTargets = Tally::kOwn + 1;
constexpr size_t kWithSeveralTargets = Tally::kOwn + 2;
constexpr size_t kSources = 0;
constexpr size_t kTargets = 1;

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

RecordFiles<Translation> read_parallel_files(const Options& options) {
  // An option binds every file. What a trained folder remembers serves the files that have it.
  const TextColumns like{.text = options.settings.source_lang,
                         .label = options.settings.target_lang};
  Options reading = options;
  TextColumns& chosen = reading.settings.columns;
  if (options.given.contains("source_lang")) chosen.text = like.text;
  if (options.given.contains("target_lang")) chosen.label = like.label;
  RecordFiles<Translation> files;
  for (const InputFile& input : input_files(options)) {
    files.try_emplace(
        input.split, options, input,
        [&] {
          return open_translations(data_file(options, input.path), chosen, labels_for(input.split),
                                   like);
        },
        [&] { return recipe_of(reading, input, like); });
  }
  return files;
}

void count_pair(const Translation& record, const EncodedPair& pair, Tally& tally) {
  tally.add_if(Tally::kTruncated, pair.source.truncated || pair.target.truncated);
  tally.add_if(kCutSources, pair.source.truncated);
  tally.add_if(kCutTargets, pair.target.truncated);
  tally.add_if(kWithSeveralTargets, record.targets.size() > 1);
  tally.add_ids(pair.source.ids, kSources);
  tally.add_text(record.source, record.line, kSources);
  if (record.targets.empty()) return;
  tally.add_ids(pair.target.ids, kTargets);
  tally.add_text(record.targets.front(), record.line, kTargets);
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
  TextToText(const Options& options, Settings settings, const RecordFiles<Translation>& files)
      : settings_(std::move(settings)),
        tokenizer_(Tokenizer::from_pretrained(options.model)),
        model_(Seq2Seq::from_pretrained(options.model, settings_.generation_config)) {
    check_vocabulary(options.model, tokenizer_.vocab_size(), model_->vocab_size());
    const std::optional<Settings> earlier = load_own_settings(options);
    if (!earlier && !options.given.contains("max_source_length")) {
      settings_.max_source_length =
          tokenizer_.model_max_length().value_or(settings_.max_source_length);
    }
    settle_generation(options, earlier && earlier->overrules_generation_config);
    for (const auto& [split, file] : files) encode(file);
  }

  torch::nn::Module& model() override { return *model_; }

  int64_t length(int64_t row) const override {
    const auto [source, target] = pairs_.at(Split::train).items()[row];
    return std::ssize(source.ids) + std::ssize(target.ids);
  }

  int64_t backward(Rows rows, const TrainingContext& training) override {
    const Batch sources = pack(Split::train, rows, &EncodedPair::source);
    const Batch targets = pack(Split::train, rows, &EncodedPair::target);
    training.amp.backward([&] { return model_->loss(sources, targets); }, training.micro_batch);
    return sources.packing.tokens() + targets.packing.tokens();
  }

  Metrics evaluate(EvaluationPass& pass) override {
    double loss_sum = 0;
    double tokens = 0;
    std::vector<std::string> written;
    pass.each_batch("records", size(Split::validation), [&](Rows rows) {
      const Batch sources = pack(Split::validation, rows, &EncodedPair::source);
      const Loss loss = model_->loss(sources, pack(Split::validation, rows, &EncodedPair::target));
      loss_sum += require_finite(loss.sum).item<double>();
      tokens += static_cast<double>(loss.count);

      std::ranges::move(write(sources), std::back_inserter(written));
    });
    pass.processes().add_up(loss_sum, tokens);
    written = pass.processes().gather(std::move(written));

    std::vector<std::string> originals;
    std::vector<std::vector<std::string>> references;
    pairs_.at(Split::validation).rows().each(std::ssize(written), [&](const Translation& record) {
      originals.push_back(record.source);
      references.push_back(record.targets);
    });
    return {{"loss", loss_sum / tokens},
            {"bleu", metrics::bleu(written, references)},
            {"sari", metrics::sari(originals, written, references)},
            {"easse_sari", metrics::easse_sari(originals, written, references)}};
  }

  std::vector<std::string> predictions(Rows rows) override {
    std::vector<std::string> lines = write(pack(Split::test, rows, &EncodedPair::source));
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

  void encode(const RecordFile<Translation>& file) {
    const Split split = file.split();
    const auto encode_pair = [this, split](const Translation& record) {
      EncodedPair pair{
          tokenizer_.encode(settings_.source_prefix + record.source, settings_.max_source_length)};
      if (split != Split::test)
        pair.target = tokenizer_.encode(record.targets.front(), target_limit(split));
      return pair;
    };
    const auto describe = [this, split](const Tally& tally, const FileSummary& found) {
      std::string line =
          std::format("{} records, {} sources truncated to {} tokens", tally[Tally::kRecords],
                      tally[kCutSources], settings_.max_source_length);
      if (split != Split::test)
        line += std::format(" and {} targets to {}", tally[kCutTargets], target_limit(split));
      if (tally[kWithSeveralTargets] > 0) line += "; the loss uses a record's first reference";
      return line +
             describe_columns({{"source", found.columns.text}, {"target", found.columns.label}},
                              found.unread);
    };
    use_records(split, pairs_
                           .try_emplace(split, file, tokenizer_, settings_,
                                        EncodedPairs::one_each(encode_pair, count_pair),
                                        EncodedRecords::Wording{describe, {"sources", "targets"}})
                           .first->second);
  }

  Batch pack(Split split, Rows rows, Encoding EncodedPair::* side) const {
    std::vector<Encoding> texts;
    for (EncodedPair& pair : pairs_.at(split).items().pick(rows))
      texts.push_back(std::move(pair.*side));
    return Batch::pack(texts);
  }

  std::vector<std::string> write(const Batch& sources) {
    std::vector<std::string> texts;
    for (const std::vector<int32_t>& ids : model_->generate(sources)) {
      texts.emplace_back(trim(tokenizer_.decode(ids)));
    }
    return texts;
  }

  Settings settings_;
  Tokenizer tokenizer_;
  std::shared_ptr<Seq2Seq> model_;
  EncodedFiles<Translation, EncodedPair> pairs_;
};

std::unique_ptr<FileTask> make_seq2seq(const Options& options,
                                       const std::optional<Settings>& /*trained*/) {
  const Options own = with_general_options(options);
  const Settings settings = settle_lengths(own);
  return std::make_unique<TextToText>(own, settings, read_parallel_files(own));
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
