// Dense retrieval: one encoder embeds queries and passages, and learns to score a query's positive
// above the other passages of its batch.

#include <ATen/ops/empty.h>

#include <format>
#include <span>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "mezzo/core/log.h"
#include "mezzo/metrics/ranking.h"
#include "mezzo/models/retriever.h"
#include "models/heads/retrieval/contrastive_loss.h"
#include "tasks/file_task.h"
#include "tasks/input/retrieval_input.h"
#include "tasks/registry.h"
#include "tasks/settings/model_fit.h"
#include "tasks/settings/settings_file.h"

namespace mezzo::tasks {
namespace {

constexpr int64_t kHitsPerQuery = 100;

// What is left unset follows the model.
RetrieverOptions retriever_options(const Options& options) {
  const Settings& settings = options.settings;
  if (settings.pooling != "cls" && settings.pooling != "mean") {
    fail("@pooling must be cls or mean, not '{}'", settings.pooling);
  }
  const std::string& similarity = settings.similarity_fn_name;
  if (options.given.contains("similarity_fn_name") && similarity != "dot" &&
      similarity != "cosine") {
    fail("@similarity_fn_name must be dot or cosine, not '{}'", similarity);
  }
  // A checkpoint has all that its run's options said.
  const auto if_given = [&](const char* option, auto value) {
    return options.given.contains(option) && !options.resuming ? std::optional(value)
                                                               : std::nullopt;
  };
  RetrieverOptions chosen{
      .pooling = if_given("pooling", settings.pooling == "cls" ? Pooling::cls : Pooling::mean),
      .normalize = if_given("normalize", settings.normalize),
      .temperature = if_given("temperature", settings.temperature),
      .similarity = if_given("similarity_fn_name",
                             similarity == "dot" ? Similarity::dot : Similarity::cosine),
      .query_prefix = if_given("query_prefix", settings.query_prefix),
      .passage_prefix = if_given("passage_prefix", settings.passage_prefix),
      .query_max_len = if_given("query_max_len", settings.query_max_len),
      .passage_max_len = if_given("passage_max_len", settings.passage_max_len)};
  if (const auto length = if_given("max_seq_length", settings.max_seq_length)) {
    if (!chosen.query_max_len) chosen.query_max_len = length;
    if (!chosen.passage_max_len) chosen.passage_max_len = length;
  }

  // A remembered temperature suits only the kind of score that it was chosen for.
  if (const auto earlier = load_own_settings(options); earlier && !chosen.temperature) {
    const bool scores_alike = chosen.normalize.value_or(earlier->normalize) == earlier->normalize &&
                              (!chosen.similarity || similarity == earlier->similarity_fn_name);
    if (scores_alike) chosen.temperature = earlier->temperature;
  }
  return chosen;
}

// `settings`, with what the model and the options came to.
Settings settings_of(const Retriever& model, Settings settings) {
  const RetrievalSetOptions texts = model.set_options();
  settings.max_seq_length = 0;
  settings.pooling = model.pooling() == Pooling::cls ? "cls" : "mean";
  settings.normalize = model.normalizes();
  settings.temperature = model.temperature();
  settings.similarity_fn_name = model.similarity() == Similarity::dot ? "dot" : "cosine";
  settings.query_prefix = texts.query_prefix;
  settings.passage_prefix = texts.passage_prefix;
  settings.query_max_len = texts.query_max_len;
  settings.passage_max_len = texts.passage_max_len;
  return settings;
}

void log_embedding(const Settings& settings) {
  std::string line = message("embedding with @pooling={} @normalize={} @similarity_fn_name={}",
                             settings.pooling, settings.normalize, settings.similarity_fn_name);
  for (const auto& [option, prefix] : {std::pair("query_prefix", settings.query_prefix),
                                       std::pair("passage_prefix", settings.passage_prefix)}) {
    if (!prefix.empty()) line += ' ' + option_name(option, '"' + prefix + '"');
  }
  log(LogLevel::info, message("{} @temperature={}", line, settings.temperature));
}

class Retrieval final : public FileTask {
 public:
  Retrieval(const Options& options, RetrievalFiles files)
      : model_(Retriever::from_pretrained(options.model, retriever_options(options))),
        tokenizer_(checked_tokenizer(options)),
        settings_(checked_settings(options, files)),
        test_prefix_(model_->prefix(files.test_kind)),
        input_(std::move(files), options, tokenizer_, settings_, test_prefix_),
        predicts_hits_(!options.corpus_file.empty()),
        has_trained_(options.resuming) {
    for (auto& [split, set] : input_.sets) use_records(split, set.records());
    if (input_.test) use_records(Split::test, *input_.test);
  }

  // Where it has all the weights, the encoder, whose layers have the names of the saved folder.
  torch::nn::Module& model() override {
    if (model_->children().size() > 1) return *model_;
    return model_->encoder();
  }

  int64_t length(int64_t row) const override { return input_.sets.at(Split::train).length(row); }

  int64_t backward(Rows rows, const TrainingContext& training) override {
    const uint64_t epoch_seed = random_for_row(training.seed, training.epoch, 0)();
    const RetrievalBatch batch = input_.sets.at(Split::train).batch(rows, epoch_seed);
    if (!std::exchange(has_trained_, true)) require_negatives(std::ssize(rows));
    std::optional<GradientCache> cache;
    if (settings_.grad_cache) {
      cache = {.queries = settings_.gc_q_chunk_size, .passages = settings_.gc_p_chunk_size};
    }
    training.amp.backward(
        [&] { return model_->loss(batch, cache, training.processes.communicator()); },
        training.micro_batch);
    const int64_t tokens = batch.queries.packing.tokens() + batch.passages.packing.tokens();
    return training.processes.share_of(tokens).size;
  }

  bool divides_batches_itself() const override { return true; }

  Metrics evaluate(EvaluationPass& pass) override {
    const at::Tensor passages = embed_corpus(pass);
    double loss_sum = 0;
    const at::Tensor queries = embed_all(pass, "queries", size(Split::validation), [&](Rows rows) {
      const RetrievalBatch batch = input_.sets.at(Split::validation).batch(rows);
      at::Tensor embeddings = model_->for_search(embed(batch.queries, batch.query_prefix_length));
      const at::Tensor group =
          model_->for_search(embed(batch.passages, batch.passage_prefix_length));
      const Loss loss = contrastive_loss(batch, embeddings, group, settings_.temperature);
      loss_sum += require_finite(loss.sum).item<double>();
      return embeddings;
    });
    pass.processes().add_up(loss_sum);

    const std::vector<Hits> hits = search_passages(
        queries, passages, kHitsPerQuery, std::span(input_.own_rows).first(queries.size(0)));
    std::vector<metrics::Ranking> rankings;
    for (const auto& [record, judged] : input_.judgements) {
      if (record < std::ssize(hits)) rankings.emplace_back(judged).ranked = hits[record].rows;
    }
    const metrics::RankingScores first_ten = metrics::ranking(rankings, 10);
    return {{"loss", loss_sum / static_cast<double>(queries.size(0))},
            {"ndcg_at_10", first_ten.ndcg},
            {"mrr_at_10", first_ten.mrr},
            {"recall_at_100", metrics::ranking(rankings, 100).recall}};
  }

  void begin_prediction(EvaluationPass& pass) override {
    if (predicts_hits_) corpus_embeddings_ = embed_corpus(pass);
  }

  std::vector<std::string> predictions(Rows rows) override {
    const EncodedPassages& texts = *input_.test;
    const at::Tensor embeddings =
        embed(Batch::pack(texts.items().pick(rows)), tokenizer_.prefix_length(test_prefix_)).cpu();
    std::vector<Hits> hits;
    if (corpus_embeddings_.defined()) {
      hits = search_passages(model_->for_search(embeddings), corpus_embeddings_, kHitsPerQuery,
                             input_.corpus->own_rows(texts.rows().pick(rows)));
    }
    std::vector<std::string> lines;
    for (int64_t i = 0; i < std::ssize(rows); ++i) {
      const at::Tensor row = embeddings[i].contiguous();
      const auto* values = row.const_data_ptr<float>();
      nlohmann::json line{{"embedding", std::vector<float>(values, values + row.numel())}};
      if (!hits.empty()) line["hits"] = describe_hits(hits[i]);
      lines.push_back(line.dump());
    }
    return lines;
  }

  void save(const std::filesystem::path& folder) override {
    model_->save_pretrained(folder);
    tokenizer_.save_pretrained(folder, settings_.passage_max_len);
    save_settings(folder, settings_, retrieval().options);
  }

  // Its Dense modules lie in files of their own.
  void load(const std::filesystem::path& folder) override {
    const std::vector<at::Tensor> saved = Retriever::from_pretrained(folder)->parameters();
    const std::vector<at::Tensor> own = model_->parameters();
    for (size_t i = 0; i < own.size(); ++i) own[i].detach().copy_(saved.at(i).detach());
  }

 private:
  Tokenizer checked_tokenizer(const Options& options) const {
    const Tokenizer tokenizer = Tokenizer::from_pretrained(options.model);
    check_vocabulary(options.model, tokenizer.vocab_size(), model_->encoder().vocab_size());
    return model_->set_options().do_lower_case ? tokenizer.lowering() : tokenizer;
  }

  Settings checked_settings(const Options& options, const RetrievalFiles& files) const {
    Settings settings = settings_of(*model_, options.settings);
    if (!files.queries.empty()) {
      settings.columns = files.queries.begin()->second.summary().columns;
    } else if (files.test_kind == TextKind::plain) {
      settings.passage_prefix = model_->prefix(TextKind::plain);
    }
    check_room(options, "query_max_len", settings.query_max_len, settings.query_prefix);
    check_room(options, "passage_max_len", settings.passage_max_len, settings.passage_prefix);
    log_embedding(settings);
    return settings;
  }

  void check_room(const Options& options, const char* own_option, int64_t length,
                  const std::string& prefix) const {
    const std::string option =
        options.given.contains("max_seq_length") && !options.given.contains(own_option)
            ? "max_seq_length"
            : own_option;
    fit_length(options, option, length, model_->encoder().max_length());
    if (length <= std::ssize(tokenizer_.encode(prefix).ids)) {
      fail("{} is {}, which the special tokens {} fill; raise it", option_name(option), length,
           prefix.empty() ? "alone" : "and the prefix");
    }
  }

  // Without any, the loss is 0 and the run would learn nothing.
  void require_negatives(int64_t batch_size) const {
    for (int64_t row = 0; row < size(Split::train); ++row) {
      std::vector<int64_t> rows{row};
      if (batch_size > 1) rows.push_back(0);
      if (!input_.sets.at(Split::train).batch(rows).relevant.all().item<bool>()) return;
    }
    fail(
        "no batch of {} has a negative passage, so the run would learn nothing. Add hard "
        "negatives, or raise @per_device_train_batch_size; accumulated batches do not see each "
        "other's "
        "passages",
        batch_size);
  }

  at::Tensor embed(const Batch& batch, int64_t prefix_length) {
    return require_finite(model_->forward(batch, prefix_length));
  }

  // [size, width] on the CPU, or only the first batch's rows in a rehearsal.
  at::Tensor embed_all(EvaluationPass& pass, std::string_view what, int64_t size,
                       const std::function<at::Tensor(Rows)>& embed_rows) const {
    const at::Tensor own = at::empty({size, model_->width()}, at::kFloat);
    int64_t done = 0;
    pass.each_batch(what, size, [&](Rows rows) {
      own.narrow(0, done, std::ssize(rows)).copy_(embed_rows(rows));
      done += std::ssize(rows);
    });
    return pass.processes().gather(own.slice(0, 0, done));
  }

  at::Tensor embed_corpus(EvaluationPass& pass) {
    const int64_t prefix_length = tokenizer_.prefix_length(settings_.passage_prefix);
    const io::Stored<Encoding>& passages = input_.passages->items();
    return embed_all(pass, "passages", passages.size(), [&](Rows rows) {
      return model_->for_search(embed(Batch::pack(passages.pick(rows)), prefix_length));
    });
  }

  // A passage without an id goes by its position, counted from 1.
  nlohmann::json describe_hits(const Hits& hits) const {
    nlohmann::json list = nlohmann::json::array();
    for (size_t rank = 0; rank < hits.rows.size(); ++rank) {
      const std::string id = input_.passages->rows()[hits.rows[rank]].id;
      list.push_back({{"id", id.empty() ? std::to_string(hits.rows[rank] + 1) : id},
                      {"score", hits.scores[rank]}});
    }
    return list;
  }

  std::shared_ptr<Retriever> model_;
  Tokenizer tokenizer_;
  Settings settings_;
  std::string test_prefix_;
  RetrievalInput input_;
  at::Tensor corpus_embeddings_;  // Only in prediction.
  bool predicts_hits_;
  bool has_trained_;
};

std::unique_ptr<FileTask> make_retrieval(const Options& options,
                                         const std::optional<Settings>& trained) {
  return std::make_unique<Retrieval>(options, RetrievalFiles(options, trained));
}

}  // namespace

TaskKind retrieval() {
  return {.name = "retrieval",
          .options = {"max_seq_length", "pooling", "normalize", "temperature", "similarity_fn_name",
                      "query_prefix", "passage_prefix", "train_group_size", "query_max_len",
                      "passage_max_len", "grad_cache", "gc_q_chunk_size", "gc_p_chunk_size",
                      "corpus_file", "text_column_name", "text_pair_column_name"},
          .make = make_retrieval,
          .recognises = nullptr};
}

}  // namespace mezzo::tasks
