// Masked language modelling, from a checkpoint or from a config and a tokenizer alone.

#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <limits>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "mezzo/core/log.h"
#include "mezzo/models/config.h"
#include "mezzo/models/masked_language_model.h"
#include "mezzo/nn/cross_entropy.h"
#include "tasks/file_task.h"
#include "tasks/input/mlm_input.h"
#include "tasks/registry.h"
#include "tasks/settings/model_fit.h"
#include "tasks/settings/settings_file.h"

namespace mezzo::tasks {
namespace {

std::shared_ptr<MaskedLanguageModel> load_masked_model(const ModelOrigin& origin, bool training) {
  if (!origin.from_scratch) {
    return MaskedLanguageModel::from_pretrained(origin.model, {.require_head = !training});
  }
  auto model = MaskedLanguageModel::from_config(origin.model);
  log(LogLevel::info,
      std::format("{}: no weights are loaded; training a new model from scratch", origin.model));
  return model;
}

class Mlm final : public FileTask {
 public:
  Mlm(Options options, const std::optional<Settings>& trained, const RecordFiles<PlainText>& files,
      const ModelOrigin& origin)
      : model_(load_masked_model(origin, !options.train_file.empty())),
        tokenizer_(Tokenizer::from_pretrained(origin.tokenizer)),
        settings_(options.settings) {
    if (!tokenizer_.special_tokens().mask) {
      fail("the tokenizer of {} has no mask token. Pass @tokenizer_name with one that has",
           origin.tokenizer);
    }
    options.model = origin.model;  // For messages.
    const Encoder& encoder = model_->encoder();
    check_vocabulary(options.model, tokenizer_.vocab_size(), encoder.vocab_size());
    settings_.max_seq_length =
        choose_max_length(options, trained, tokenizer_, encoder.max_length());
    settings_.columns = files.begin()->second.summary().columns;
    for (const auto& [split, file] : files) {
      use_records(split, sequences_
                             .try_emplace(split, file, tokenizer_, settings_,
                                          prose_store(tokenizer_, settings_),
                                          prose_wording(settings_, split))
                             .first->second);
    }
  }

  torch::nn::Module& model() override { return *model_; }

  int64_t length(int64_t row) const override {
    return std::ssize(sequences_.at(Split::train).items()[row].ids);
  }

  int64_t backward(Rows rows, const TrainingContext& training) override {
    const Batch batch = masked(Split::train, rows, training.seed, training.epoch);
    training.amp.backward([&] { return model_->loss(batch); }, training.micro_batch);
    return batch.packing.tokens();
  }

  Metrics evaluate(EvaluationPass& pass) override {
    // The same masks in every run, and those of no epoch.
    constexpr uint64_t kNoEpoch = std::numeric_limits<uint64_t>::max();
    double loss = 0;
    double correct = 0;
    double labels = 0;
    pass.each_batch("sequences", size(Split::validation), [&](Rows rows) {
      const Batch batch = masked(Split::validation, rows, 0, kNoEpoch);
      each_logits(batch, batch.labels.ne(kIgnoredLabel),
                  [&](const at::Tensor& logits, const at::Tensor& tokens) {
                    const at::Tensor actual = batch.labels.index_select(0, tokens);
                    loss += cross_entropy(logits, actual).sum.item<double>();
                    correct += logits.argmax(1).eq(actual).sum().item<double>();
                    labels += static_cast<double>(tokens.numel());
                  });
    });
    pass.processes().add_up(loss, correct, labels);
    return {{"loss", loss / labels},
            {"perplexity", std::exp(loss / labels)},
            {"accuracy", correct / labels}};
  }

  // Fills each mask token with its likeliest id.
  std::vector<std::string> predictions(Rows rows) override {
    std::vector<Encoding> texts = sequences_.at(Split::test).items().pick(rows);
    const Batch batch = Batch::pack(texts);
    const int32_t mask = tokenizer_.special_tokens().mask.value_or(0);
    std::vector<std::pair<int32_t, double>> fills;  // With their probabilities.
    each_logits(batch, batch.input_ids.eq(mask),
                [&](const at::Tensor& logits, const at::Tensor& /*tokens*/) {
                  const auto [scores, ids] = logits.softmax(1).max(1);
                  for (int64_t i = 0; i < ids.size(0); ++i) {
                    fills.emplace_back(ids[i].item<int32_t>(), scores[i].item<double>());
                  }
                });

    std::vector<std::string> lines;
    auto fill = fills.begin();
    for (Encoding& text : texts) {
      std::vector<std::string> tokens;
      std::vector<double> scores;
      for (int32_t& id : text.ids) {
        if (id != mask) continue;
        id = fill->first;
        tokens.push_back(tokenizer_.decode({&id, 1}));
        scores.push_back(fill++->second);
      }
      const nlohmann::json line{
          {"text", tokenizer_.decode(text.ids)}, {"tokens", tokens}, {"scores", scores}};
      lines.push_back(line.dump());
    }
    return lines;
  }

  void save(const std::filesystem::path& folder) override {
    model_->save_pretrained(folder);
    tokenizer_.save_pretrained(folder, settings_.max_seq_length);
    save_settings(folder, settings_, mlm().options);
  }

 private:
  Batch masked(Split split, Rows rows, uint64_t seed, uint64_t epoch) const {
    std::vector<Encoding> texts = sequences_.at(split).items().pick(rows);
    std::vector<int64_t> labels;
    for (size_t i = 0; i < rows.size(); ++i) {
      std::mt19937_64 random = random_for_row(seed, epoch, rows[i]);
      const std::vector<int64_t> own =
          mask_tokens(texts[i].ids, tokenizer_, settings_.mlm_probability, random);
      labels.insert(labels.end(), own.begin(), own.end());
    }
    return Batch::pack(texts, at::tensor(labels, at::kLong));
  }

  // Calls `use` with the logits of the `wanted` tokens and their rows in the batch, a few at a
  // time, as each row is as long as the vocabulary.
  void each_logits(const Batch& batch, const at::Tensor& wanted,
                   const std::function<void(const at::Tensor&, const at::Tensor&)>& use) {
    constexpr int64_t kRows = 512;
    const at::Tensor rows = wanted.nonzero().squeeze(1);
    if (rows.numel() == 0) return;
    const at::Tensor states = model_->encoder().forward(batch);
    for (const at::Tensor& some : rows.split(kRows)) {
      const at::Tensor logits = model_->logits(states.index_select(0, some.to(states.device())));
      use(require_finite(logits).cpu(), some);
    }
  }

  std::shared_ptr<MaskedLanguageModel> model_;
  Tokenizer tokenizer_;
  Settings settings_;
  EncodedFiles<PlainText, Encoding> sequences_;
};

std::unique_ptr<FileTask> make_mlm(const Options& options, const std::optional<Settings>& trained) {
  const ModelOrigin origin = find_origin(options);
  return std::make_unique<Mlm>(options, trained, read_plain_files(options, trained), origin);
}

}  // namespace

TaskKind mlm() {
  return {.name = "mlm",
          .options = {"max_seq_length", "text_column_name", "text_pair_column_name",
                      "mlm_probability", "line_by_line", "config_name", "tokenizer_name"},
          .make = make_mlm,
          .recognises = [](const Config& config) {
            return config.architecture().ends_with("ForMaskedLM");
          }};
}

}  // namespace mezzo::tasks
