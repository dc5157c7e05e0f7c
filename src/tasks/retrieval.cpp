// Dense retrieval: one encoder embeds queries and passages, and learns to score a query's positive
// above the other passages of its batch.

#include <ATen/ops/empty.h>

#include <format>
#include <utility>

#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "core/log.h"
#include "mezzo/metrics/ranking.h"
#include "mezzo/models/retriever.h"
#include "models/heads/contrastive_loss.h"
#include "models/heads/sentence_modules.h"
#include "tasks/model_fit.h"
#include "tasks/registry.h"
#include "tasks/retrieval_input.h"
#include "tasks/settings_file.h"
#include "tasks/task.h"

namespace mezzo::tasks {
namespace {

constexpr int64_t kHitsPerQuery = 100;

// The flags' defaults stand whatever the checkpoint, but embeddings made another way are poor.
void warn_of_other_pooling(const Options& options) {
  const auto published = read_sentence_modules(io::ModelSource(options.model));
  if (!published) return;
  const Settings& settings = options.settings;
  if (!options.given.contains("--pooling") && published->pooling != settings.pooling) {
    const bool is_built = published->pooling == "cls" || published->pooling == "mean";
    log(LogLevel::warning,
        std::format("{} was trained with {} pooling, but this run uses {}. {}", options.model,
                    published->pooling, settings.pooling,
                    is_built ? "Pass --pooling " + published->pooling : "See --pooling"));
  }
  if (!options.given.contains("--normalize") && published->normalize && !settings.normalize) {
    log(LogLevel::warning,
        std::format("{} normalizes its embeddings, but this run does not. Pass --normalize, and "
                    "for training a --temperature such as 0.05",
                    options.model));
  }
}

std::shared_ptr<Retriever> load_retriever(const Options& options) {
  const Settings& settings = options.settings;
  if (settings.pooling != "cls" && settings.pooling != "mean") {
    fail("--pooling must be cls or mean, not '{}'", settings.pooling);
  }
  warn_of_other_pooling(options);
  return Retriever::from_pretrained(
      options.model, {.pooling = settings.pooling == "cls" ? Pooling::cls : Pooling::mean,
                      .normalize = settings.normalize,
                      .temperature = settings.temperature});
}

class Retrieval final : public Task {
 public:
  Retrieval(const Options& options, const RetrievalFiles& files)
      : tokenizer_(Tokenizer::from_pretrained(options.model)),
        model_(load_retriever(options)),
        settings_(options.settings) {
    check_vocabulary(options.model, tokenizer_.vocab_size(), model_->encoder().vocab_size());
    settle_length(options, "--query_max_len", settings_.query_max_len);
    settle_length(options, "--passage_max_len", settings_.passage_max_len);
    settings_.max_seq_length = 0;
    if (!files.queries.empty()) settings_.columns = files.queries.begin()->second.records.columns;
    input_ = encode_retrieval_files(files, options, tokenizer_, settings_);
  }

  // The encoder itself, whose layers have the names that the saved folder gives them.
  torch::nn::Module& model() override { return model_->encoder(); }

  int64_t size(Split split) const override {
    return std::ssize(split == Split::test ? input_.test.encodings
                                           : input_.sets.at(split).queries());
  }

  int64_t truncated() const override { return input_.sets.at(Split::train).truncated(); }
  int64_t length(int64_t row) const override { return input_.sets.at(Split::train).length(row); }

  int64_t backward(Rows rows, const Training& training) override {
    const uint64_t epoch_seed = random_for_row(training.seed, training.epoch, 0)();
    const RetrievalBatch batch = input_.sets.at(Split::train).batch(rows, epoch_seed);
    if (!std::exchange(has_trained_, true) && batch.relevant.all().item<bool>()) {
      log(LogLevel::warning,
          "the first batch has no negatives, so it teaches nothing. Add hard negatives, or raise "
          "--per_device_train_batch_size; accumulated batches do not see each other's passages");
    }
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

  Metrics evaluate(Pass& pass) override {
    const at::Tensor passages = embed_corpus(pass);
    double loss_sum = 0;
    const at::Tensor queries = embed_all(pass, "queries", size(Split::validation), [&](Rows rows) {
      const RetrievalBatch batch = input_.sets.at(Split::validation).batch(rows);
      at::Tensor embeddings = embed(batch.queries);
      const Loss loss =
          contrastive_loss(batch, embeddings, embed(batch.passages), settings_.temperature);
      loss_sum += require_finite(loss.sum).item<double>();
      return embeddings;
    });
    pass.processes().add_up(loss_sum);

    const std::vector<Hits> hits = search_passages(queries, passages, kHitsPerQuery);
    std::vector<metrics::Ranking> rankings;
    for (const auto& [record, relevant] : input_.judgements) {
      if (record < std::ssize(hits)) rankings.push_back({hits[record].rows, relevant});
    }
    const metrics::RankingScores first_ten = metrics::ranking(rankings, 10);
    return {{"loss", loss_sum / static_cast<double>(queries.size(0))},
            {"ndcg_at_10", first_ten.ndcg},
            {"mrr_at_10", first_ten.mrr},
            {"recall_at_100", metrics::ranking(rankings, 100).recall}};
  }

  void begin_prediction(Pass& pass) override {
    if (!input_.corpus.encodings.empty()) corpus_embeddings_ = embed_corpus(pass);
  }

  std::vector<std::string> predict(Rows rows) override {
    const at::Tensor embeddings = embed(Batch::pack(pick(input_.test.encodings, rows))).cpu();
    std::vector<Hits> hits;
    if (corpus_embeddings_.defined()) {
      hits = search_passages(embeddings, corpus_embeddings_, kHitsPerQuery);
    }
    std::vector<std::string> lines;
    for (int64_t i = 0; i < std::ssize(rows); ++i) {
      const at::Tensor row = embeddings[i].contiguous();
      const auto* values = row.const_data_ptr<float>();
      nlohmann::json line{{"embedding", std::vector<float>(values, values + row.numel())}};
      if (const std::string& id = input_.test.ids[rows[i]]; !id.empty()) line["id"] = id;
      if (!hits.empty()) line["hits"] = describe_hits(hits[i]);
      lines.push_back(line.dump());
    }
    return lines;
  }

  void save(const std::filesystem::path& folder) const override {
    model_->save_pretrained(folder);
    tokenizer_.save_pretrained(folder);
    save_settings(folder, settings_, retrieval().flags);
  }

 private:
  void settle_length(const Options& options, const std::string& flag, int64_t& length) const {
    length = fit_length(options, flag, length, model_->encoder().max_length());
    const SpecialTokens& special = tokenizer_.special_tokens();
    if (length <= special.before + special.after) {
      fail("{} is {}, which the special tokens alone fill; raise it", flag, length);
    }
  }

  at::Tensor embed(const Batch& batch) { return require_finite(model_->forward(batch)); }

  // [size, width] on the CPU, or only the first batch's rows in a rehearsal.
  at::Tensor embed_all(Pass& pass, std::string_view what, int64_t size,
                       const std::function<at::Tensor(Rows)>& embed_rows) const {
    const at::Tensor own = at::empty({size, model_->encoder().width()}, at::kFloat);
    int64_t done = 0;
    pass.each_batch(what, size, [&](Rows rows) {
      own.narrow(0, done, std::ssize(rows)).copy_(embed_rows(rows));
      done += std::ssize(rows);
    });
    return pass.processes().gather(own.slice(0, 0, done));
  }

  at::Tensor embed_corpus(Pass& pass) {
    return embed_all(pass, "passages", std::ssize(input_.corpus.encodings), [&](Rows rows) {
      return embed(Batch::pack(pick(input_.corpus.encodings, rows)));
    });
  }

  // A passage without an id goes by its position, counted from 1.
  nlohmann::json describe_hits(const Hits& hits) const {
    nlohmann::json list = nlohmann::json::array();
    for (size_t rank = 0; rank < hits.rows.size(); ++rank) {
      const std::string& id = input_.corpus.ids[hits.rows[rank]];
      list.push_back({{"id", id.empty() ? std::to_string(hits.rows[rank] + 1) : id},
                      {"score", hits.scores[rank]}});
    }
    return list;
  }

  Tokenizer tokenizer_;
  std::shared_ptr<Retriever> model_;
  Settings settings_;
  RetrievalInput input_;
  at::Tensor corpus_embeddings_;  // Only in prediction.
  bool has_trained_ = false;
};

std::unique_ptr<Task> make_retrieval(const Options& options,
                                     const std::optional<Settings>& trained) {
  return std::make_unique<Retrieval>(options, read_retrieval_files(options, trained));
}

}  // namespace

Job retrieval() {
  return {.name = "retrieval",
          .flags = {"--pooling", "--normalize", "--temperature", "--train_group_size",
                    "--query_max_len", "--passage_max_len", "--grad_cache", "--gc_q_chunk_size",
                    "--gc_p_chunk_size", "--corpus_file", "--text_column_name",
                    "--text_pair_column_name"},
          .make = make_retrieval,
          .recognises = nullptr};
}

}  // namespace mezzo::tasks
